import i18next from "i18next";
import {
  Activity,
  AppWindow,
  LayoutDashboard,
  MessagesSquare,
  Rocket,
  Settings,
  Workflow,
} from "lucide-react";
import { type ComponentType, lazy } from "react";

const LISTED = [
  {
    name: "overview",
    path: "/",
    icon: LayoutDashboard,
    load: () => import("../pages/overview"),
  },
  { name: "start", path: "/start", icon: Rocket, load: () => import("../pages/start") },
  {
    name: "record",
    path: "/record",
    icon: MessagesSquare,
    load: () => import("../pages/record"),
  },
  {
    name: "processes",
    path: "/processes",
    icon: Activity,
    load: () => import("../pages/processes"),
  },
  {
    name: "workflows",
    path: "/workflows",
    icon: Workflow,
    load: () => import("../pages/workflows"),
  },
  { name: "hermes", path: "/hermes", icon: AppWindow, load: () => import("../pages/hermes") },
  {
    name: "settings",
    path: "/settings",
    icon: Settings,
    load: () => import("../pages/settings"),
  },
] as const;

/** Fetches a page's script and its words side by side. */
async function withWords(name: string, load: () => Promise<{ default: ComponentType }>) {
  const [script] = await Promise.all([load(), i18next.loadNamespaces(name)]);
  return script;
}

export const PAGES = LISTED.map((page) => ({
  ...page,
  View: lazy(() => withWords(page.name, page.load)),
}));

export type PageEntry = (typeof PAGES)[number];

/** Finds the page that a path is on, or under. */
export function pageAt(path: string): PageEntry | undefined {
  return PAGES.find((page) => page.path === `/${path.split("/")[1]}`);
}
