import i18next, { type BackendModule, type ResourceKey } from "i18next";
import { initReactI18next } from "react-i18next";

const CHOICE = "language";
const files = import.meta.glob<ResourceKey>(["./*.json", "../pages/*/{en,zh}.json"], {
  import: "default",
});

/** Fetches a page's words when it first needs them. Its namespace is its folder's name. */
const backend: BackendModule = {
  type: "backend",
  init() {},
  read(language, page, done) {
    const folder = page === "common" ? "." : `../pages/${page}`;
    files[`${folder}/${language}.json`]?.().then(
      (words) => done(null, words),
      (error: Error) => done(error, null),
    );
  },
};

function preferred() {
  const known = navigator.languages.find((tag) => /^(en|zh)\b/i.test(tag));
  return localStorage.getItem(CHOICE) ?? known?.slice(0, 2).toLowerCase() ?? "en";
}

/** Fetches the words that all pages share, and those of the page that is opened first. */
export function startLanguages(page?: string) {
  i18next.on("languageChanged", (language) => {
    document.documentElement.lang = language === "zh" ? "zh-Hans" : language;
  });
  return i18next
    .use(backend)
    .use(initReactI18next)
    .init({
      lng: preferred(),
      supportedLngs: ["en", "zh"],
      fallbackLng: false,
      ns: page ? ["common", page] : ["common"],
      defaultNS: "common",
      interpolation: { escapeValue: false }, // React does that.
      saveMissing: true,
      missingKeyHandler: (_, page, key) => console.error(`No words for ${page}:${key}`),
    });
}

export function chooseLanguage(language: string) {
  localStorage.setItem(CHOICE, language);
  return i18next.changeLanguage(language);
}
