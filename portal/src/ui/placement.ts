/** An embedded page's frame is as tall as the page, so its centre may be far outside the host's window. */

/** If less of the frame is visible, the host's window scrolls to show the dialog. */
const MIN_ROOM_PX = 420;

/** The part of the frame that the host's window shows. A browser tells this even to a frame of another origin. */
function visiblePart(): Promise<DOMRectReadOnly | undefined> {
  return new Promise((resolve) => {
    new IntersectionObserver(([entry], observer) => {
      observer.disconnect();
      resolve(entry?.intersectionRect);
    }).observe(document.documentElement);
  });
}

/** Call this before the dialog opens, because opening moves the focus, which scrolls the host's window. */
export async function placeInVisiblePart({ style }: HTMLElement): Promise<void> {
  const { top = 0, height = 0 } = (await visiblePart()) ?? {};
  style.setProperty('--room-top', `${top}px`);
  style.setProperty('--room-height', `${Math.max(height, MIN_ROOM_PX)}px`);
}

/** Scrolls to the dialog now and whenever the frame's height changes, until `signal` aborts. */
export function keepInView(dialog: HTMLElement, signal: AbortSignal): void {
  const scroll = (): void => dialog.scrollIntoView({ block: 'nearest' });
  scroll();
  addEventListener('resize', scroll, { signal });
}
