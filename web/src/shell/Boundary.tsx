import i18next from "i18next";
import { CircleAlert } from "lucide-react";
import { Component, type ReactNode, Suspense } from "react";
import { Empty, Loading } from "../ui/layout";

/** Shows that a page is on its way, and keeps a fault in it from blanking the whole panel. */
export class Boundary extends Component<{ children: ReactNode }, { failed: boolean }> {
  state = { failed: false };

  static getDerivedStateFromError() {
    return { failed: true };
  }

  render() {
    if (!this.state.failed)
      return <Suspense fallback={<Loading />}>{this.props.children}</Suspense>;
    return (
      <div className="p-8">
        <Empty icon={CircleAlert} title={i18next.t("shell.broken")}>
          <button className="btn btn-sm" onClick={() => location.reload()}>
            {i18next.t("shell.reload")}
          </button>
        </Empty>
      </div>
    );
  }
}
