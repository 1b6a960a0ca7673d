import {
  Activity,
  AppWindow,
  LayoutDashboard,
  MessagesSquare,
  Rocket,
  Settings,
  Workflow,
} from "lucide-react";
import { lazy } from "react";

export const PAGES = [
  {
    name: "overview",
    path: "/",
    icon: LayoutDashboard,
    View: lazy(() => import("../pages/overview")),
  },
  { name: "start", path: "/start", icon: Rocket, View: lazy(() => import("../pages/start")) },
  {
    name: "record",
    path: "/record",
    icon: MessagesSquare,
    View: lazy(() => import("../pages/record")),
  },
  {
    name: "processes",
    path: "/processes",
    icon: Activity,
    View: lazy(() => import("../pages/processes")),
  },
  {
    name: "workflows",
    path: "/workflows",
    icon: Workflow,
    View: lazy(() => import("../pages/workflows")),
  },
  { name: "hermes", path: "/hermes", icon: AppWindow, View: lazy(() => import("../pages/hermes")) },
  {
    name: "settings",
    path: "/settings",
    icon: Settings,
    View: lazy(() => import("../pages/settings")),
  },
] as const;

export type PageEntry = (typeof PAGES)[number];

/** Finds the page that a path is on, or under. */
export function pageAt(path: string): PageEntry | undefined {
  return PAGES.find((page) => page.path === `/${path.split("/")[1]}`);
}
