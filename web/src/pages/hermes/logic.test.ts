import { expect, test } from "vitest";
import { holdsLogin } from "./login";
import { wayBack } from "./wayBack";

test.each(["https://me:s", "https://me:12x", "https://me:123@host/x", "https://token@host/x"])(
  "%s is hidden as it is typed",
  (url) => expect(holdsLogin(url)).toBe(true),
);

test.each(["https://host:8443/x.git", "git@host:x.git", "ssh://git@host/x", "~/a:b@c"])(
  "%s stays readable",
  (url) => expect(holdsLogin(url)).toBe(false),
);

test("the way back is the last one given, without what was printed after it", () => {
  const heading = "To go back to the Hermes that you had, run:";
  const output = `${heading}\n  old\nIt failed. ${heading}\n  git -C 'a  b'\n  restart\nmore\n  no`;
  expect(wayBack(output)).toEqual(["git -C 'a  b'", "restart"]);
});

test("an update that never began has no way back", () => {
  expect(wayBack("Hermes could not check for an update.\n  Run it again")).toEqual([]);
});
