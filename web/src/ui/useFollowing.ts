import { useLayoutEffect, useRef } from "react";

const NEAR_THE_END = 24;

/** Keeps a box scrolled to its end as `content` or its size changes, until the person scrolls up. */
export function useFollowing<Box extends HTMLElement>(content: unknown) {
  const ref = useRef<Box>(null);
  const follows = useRef(true);
  useLayoutEffect(() => {
    const box = ref.current;
    if (!box) return;
    const follow = () => {
      if (follows.current) box.scrollTop = box.scrollHeight;
    };
    let width = box.clientWidth;
    const onScroll = () => {
      // Wrapping the lines anew scrolls the box too, before the new size is reported.
      if (box.clientWidth !== width) return;
      follows.current = box.scrollHeight - box.scrollTop - box.clientHeight < NEAR_THE_END;
    };
    const sizes = new ResizeObserver(() => {
      width = box.clientWidth;
      follow();
    });
    follow();
    sizes.observe(box);
    box.addEventListener("scroll", onScroll);
    return () => {
      sizes.disconnect();
      box.removeEventListener("scroll", onScroll);
    };
  }, [content]);
  return ref;
}
