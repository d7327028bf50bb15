import { type ComponentChildren, type VNode } from 'preact';
import { useContext, useEffect, useId, useLayoutEffect, useRef, useState } from 'preact/hooks';
import { useTexts } from '../i18n/index.js';
import { IS_EMBEDDED } from '../look.js';
import { type Action, Scope } from '../requests.js';
import { submitting } from './field.js';
import { keepInView, placeInVisiblePart } from './placement.js';

/** Longer than the slowest double click. */
const SETTLE_MS = 1_000;

interface DialogProps {
  title: string;
  besideTitle?: ComponentChildren;
  children: ComponentChildren;
  onClose: () => void;
  closeLabel?: string;
  submit?: { label: string; action: Action; isDangerous?: boolean; isBlocked?: boolean };
  /** For a dialog that appears under the pointer. Its main button ignores clicks meant for what was there before. */
  settlesFirst?: boolean;
  /** For content that cannot be shown again. Only the dialog's button closes it. */
  isInsistent?: boolean;
}

function useIsSettling(settlesFirst = false): boolean {
  const [isSettling, setIsSettling] = useState(settlesFirst);
  useEffect(() => {
    const timer = setTimeout(() => setIsSettling(false), SETTLE_MS);
    return () => clearTimeout(timer);
  }, []);
  return isSettling;
}

/** Gives the focus back to the control that opened a dialog or, if that is gone, to the page's title. */
function restoreFocus(opener: Element | null): void {
  if (document.querySelector('dialog[open]')) return;
  const isThere = opener instanceof HTMLElement && opener.isConnected && opener !== document.body;
  (isThere ? opener : document.querySelector('h1'))?.focus({ preventScroll: true });
}

/** A refused input scrolls into view as it takes the focus. Any other error of a long form may be out of view. */
function revealError(dialog: HTMLElement): void {
  if (dialog.querySelector('[data-refused]')) return;
  [...dialog.querySelectorAll('[role=alert]:not(:empty)')].at(-1)?.scrollIntoView({ block: 'nearest' });
}

/** A modal form in a native `<dialog>`. It can be closed while a change is under way, and the change continues. */
export function Dialog({
  title,
  besideTitle,
  children,
  onClose,
  closeLabel,
  submit,
  settlesFirst,
  isInsistent,
}: DialogProps): VNode {
  const t = useTexts();
  const id = useId();
  const dialog = useRef<HTMLDialogElement>(null);
  const [isShown, isSettling] = [useContext(Scope).isOpen, useIsSettling(settlesFirst)];

  useLayoutEffect(() => {
    const [element, opener] = [dialog.current, document.activeElement];
    if (!element || !isShown) return undefined;
    // A browser closes a dialog at the second Escape, whatever the page says.
    const closed = (): void => (element.open ? undefined : isInsistent ? element.showModal() : onClose());
    const closing = new AbortController();
    element.addEventListener('close', closed, { signal: closing.signal });
    const open = (): void => {
      if (closing.signal.aborted) return;
      element.showModal();
      // Firefox gives a new dialog the scroll position of the previous one.
      element.scrollTop = 0;
      // Typing should go to the first field. `autofocus` is refused in a frame of another origin.
      if (besideTitle) element.querySelector('input')?.focus({ preventScroll: true });
      if (IS_EMBEDDED) keepInView(element, closing.signal);
    };
    if (IS_EMBEDDED) void placeInVisiblePart(element).then(open);
    else open();
    return () => {
      closing.abort();
      element.close();
      setTimeout(restoreFocus, 0, opener);
    };
  }, [isShown]);
  useEffect(() => {
    if (submit?.action.error && dialog.current) revealError(dialog.current);
  }, [submit?.action.error]);

  return (
    <dialog ref={dialog} aria-labelledby={id} onCancel={(event) => isInsistent && event.preventDefault()}>
      <form class="stack" onSubmit={submitting(() => submit?.action.run(title))}>
        <div class="spread">
          <h2 id={id}>{title}</h2>
          {besideTitle}
        </div>
        {children}
        <div role="status">{submit?.action.isBusy && <p class="small muted late">{t.underWay}</p>}</div>
        <div class="row end">
          <button
            type="button"
            class={submit ? undefined : 'primary'}
            disabled={isInsistent && isSettling}
            onClick={onClose}
          >
            {closeLabel ?? (submit && !submit.action.isBusy ? t.cancel : t.close)}
          </button>
          {submit && (
            <button
              class={submit.isDangerous ? 'danger' : 'primary'}
              disabled={isSettling || submit.isBlocked}
              aria-disabled={submit.action.isBusy}
            >
              {submit.label}
            </button>
          )}
        </div>
      </form>
    </dialog>
  );
}
