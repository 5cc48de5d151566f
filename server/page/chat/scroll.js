import {useLayoutEffect, useRef} from '../lib/view.js';

// useEndInView keeps the end of an element in view as it grows, until the reader scrolls up. It starts again when they are back at the end.
// It returns a function that takes the reader to the end.
export function useEndInView(element, atFirst) {
  const following = useRef(atFirst);
  // top is where the page was when it was last seen.
  const top = useRef(0);
  const toEnd = () => {
    following.current = true;
    scrollTo(0, document.documentElement.scrollHeight);
    top.current = scrollY;
  };
  useLayoutEffect(() => {
    const notice = () => {
      const atEnd = document.documentElement.scrollHeight - scrollY - innerHeight < 4;
      if (scrollY < top.current && !atEnd) following.current = false;
      if (scrollY > top.current && atEnd) following.current = true;
      top.current = scrollY;
    };
    const growth = new ResizeObserver(() => {
      notice(); // the event for the reader's scrolling may not have come yet
      if (following.current) toEnd();
    });
    top.current = scrollY;
    growth.observe(element.current);
    addEventListener('scroll', notice);
    return () => {
      growth.disconnect();
      removeEventListener('scroll', notice);
    };
  }, []);
  return toEnd;
}
