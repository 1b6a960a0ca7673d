import { QueryClientProvider } from "@tanstack/react-query";
import { createRoot } from "react-dom/client";
import { signIn } from "./api/client";
import { queries } from "./api/live";
import { startLanguages } from "./languages";
import { App } from "./shell/App";
import { startTheme } from "./shell/theme";
import "./style.css";

startTheme();
addEventListener("hashchange", () => void signIn()); // A new address, pasted into an open tab.
void Promise.allSettled([signIn(), startLanguages()]).then(() => {
  createRoot(document.getElementById("root") as HTMLElement).render(
    <QueryClientProvider client={queries}>
      <App />
    </QueryClientProvider>,
  );
});
