import ReactMarkdown, { type Components } from "react-markdown";
import gfm from "remark-gfm";
import "./markdown.css";

const AWAY = { target: "_blank", rel: "noopener noreferrer" };
const components: Components = {
  a: ({ href, children }) =>
    href ? (
      <a href={href} {...AWAY}>
        {children}
      </a>
    ) : (
      children
    ),
  table: ({ children }) => (
    <div tabIndex={0} className="overflow-x-auto">
      <table>{children}</table>
    </div>
  ),
  // A task's box cannot be ticked here, so it is no control.
  input: ({ checked }) => (checked ? "☑" : "☐"),
  // Drawing a picture would tell its host that the page is open.
  img: ({ src, alt }) =>
    src ? (
      <a href={src} {...AWAY}>
        {alt || src}
      </a>
    ) : (
      alt
    ),
};

/** Keeps only an address on the web or for mail, so that no link leads into the panel. */
function outside(address: string) {
  return /^(https?|mailto):/i.test(address) ? address : "";
}

/** Draws a model's Markdown. HTML in it stays text, and nothing is fetched. */
export function Markdown({ children }: { children: string }) {
  return (
    <div className="markdown">
      <ReactMarkdown remarkPlugins={[gfm]} components={components} urlTransform={outside}>
        {children}
      </ReactMarkdown>
    </div>
  );
}
