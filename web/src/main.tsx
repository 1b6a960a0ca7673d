import { QueryClientProvider } from "@tanstack/react-query";
import { createRoot } from "react-dom/client";
import { signIn } from "./api/client";
import { queries } from "./api/live";
import { startLanguages } from "./languages";
import { App } from "./shell/App";
import { pageAt } from "./shell/pages";
import { startTheme } from "./shell/theme";
import "./style.css";

startTheme();
addEventListener("hashchange", () => void signIn()); // A new address, pasted into an open tab.
const first = pageAt(location.pathname);
void Promise.allSettled([signIn(), startLanguages(first?.name), first?.load()]).then(() => {
  createRoot(document.getElementById("root") as HTMLElement).render(
    <QueryClientProvider client={queries}>
      <App />
    </QueryClientProvider>,
  );
});
