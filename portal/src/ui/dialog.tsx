import type { ComponentChildren, VNode } from 'preact';
import { useId, useLayoutEffect, useRef } from 'preact/hooks';
import { useTexts } from '../i18n/index.js';
import { submitting } from './field.js';

interface DialogProps {
  title: string;
  children: ComponentChildren;
  onClose: () => void;
  closeLabel?: string;
  submit?: { label: string; run: () => void; isBusy: boolean; isDangerous?: boolean };
  /** For what cannot be shown again: Escape does not close it. */
  isInsistent?: boolean;
}

/** A modal form. The browser keeps the focus inside, and gives it back afterwards. */
export function Dialog({ title, children, onClose, closeLabel, submit, isInsistent }: DialogProps): VNode {
  const t = useTexts();
  const id = useId();
  const dialog = useRef<HTMLDialogElement>(null);
  useLayoutEffect(() => {
    const element = dialog.current;
    element?.showModal();
    return () => element?.close();
  }, []);

  // A change that is under way may answer with a secret, so the dialog waits for it.
  const close = (): void => (submit?.isBusy ? undefined : onClose());
  function escape(event: Event): void {
    event.preventDefault();
    if (!isInsistent) close();
  }

  return (
    <dialog
      ref={dialog}
      aria-labelledby={id}
      onCancel={escape}
      onKeyDown={(event) => event.key === 'Escape' && escape(event)}
    >
      <form class="stack" onSubmit={submitting(() => submit?.run())}>
        <h2 id={id}>{title}</h2>
        {children}
        <div class="row end">
          <button type="button" class={submit ? undefined : 'primary'} onClick={close}>
            {closeLabel ?? (submit ? t.cancel : t.close)}
          </button>
          {submit && (
            <button class={submit.isDangerous ? 'danger' : 'primary'} aria-disabled={submit.isBusy}>
              {submit.label}
            </button>
          )}
        </div>
      </form>
    </dialog>
  );
}
