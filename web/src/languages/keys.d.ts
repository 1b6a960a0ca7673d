import type common from "./en.json";
import type overview from "../pages/overview/en.json";
import type start from "../pages/start/en.json";
import type record from "../pages/record/en.json";
import type processes from "../pages/processes/en.json";
import type workflows from "../pages/workflows/en.json";
import type hermes from "../pages/hermes/en.json";
import type settings from "../pages/settings/en.json";

// With these, tsc refuses a key that the English files lack.
declare module "i18next" {
  interface CustomTypeOptions {
    defaultNS: "common";
    resources: {
      common: typeof common;
      overview: typeof overview;
      start: typeof start;
      record: typeof record;
      processes: typeof processes;
      workflows: typeof workflows;
      hermes: typeof hermes;
      settings: typeof settings;
    };
  }
}
