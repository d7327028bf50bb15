import type { ComponentChildren, InputHTMLAttributes, VNode } from 'preact';
import { useEffect, useId, useState } from 'preact/hooks';
import type { FieldError } from '../../../src/domain/problem.js';
import { useShownBesideField } from './faults.js';

interface FieldProps {
  label: string;
  value: string;
  onChange: (value: string) => void;
}

type TextFieldProps = FieldProps & {
  help?: string;
  /** What the last submit got wrong in this field. */
  fault?: FieldError;
  /** By default, the fault's message. */
  error?: string | false;
  /** A fault that is found during typing. It leaves the focus where it is. */
  warning?: string | false;
  type?: 'text' | 'password' | 'datetime-local';
  isMultiline?: boolean;
  /** The id of a `datalist` with suggestions. */
  list?: string;
} & Pick<InputHTMLAttributes, 'placeholder' | 'inputMode' | 'required' | 'maxLength' | 'pattern' | 'class'>;

/** An input whose error is hidden after an edit. At a new error, the form's first refused input takes the focus. */
export function TextField({
  label,
  onChange,
  help,
  fault,
  error = fault?.message,
  warning,
  isMultiline,
  ...attributes
}: TextFieldProps): VNode {
  const id = useId();
  const cause = fault ?? error;
  const [editedAfter, setEditedAfter] = useState<typeof cause>();
  const refusal = editedAfter !== cause && error;
  const form = (): HTMLFormElement | null | undefined => document.getElementById(id)?.closest('form');
  useShownBesideField(error ? fault : undefined);
  useEffect(() => {
    if (editedAfter !== cause) setEditedAfter(undefined);
    if (refusal) form()?.querySelector<HTMLElement>('[data-refused]')?.focus();
  }, [cause]);
  // Each submit brings a new fault. An error that is only text may stay the same, so a submit shows it again.
  useEffect(() => {
    form()?.addEventListener('submit', () =>
      setEditedAfter((old) => (typeof old === 'object' ? old : undefined)),
    );
  }, []);
  const complaint = refusal || warning;
  const note = complaint || help;
  const Control = (isMultiline ? 'textarea' : 'input') as 'input';

  return (
    <div class="field">
      <label for={id}>{label}</label>
      <Control
        {...(attributes as InputHTMLAttributes & { type: 'text' })}
        id={id}
        max={attributes.type === 'datetime-local' ? '9999-12-30T23:59' : undefined}
        autocomplete="off"
        spellcheck={false}
        aria-invalid={Boolean(complaint)}
        data-refused={refusal ? '' : undefined}
        aria-describedby={note ? `${id}-note` : undefined}
        onInput={(event) => {
          setEditedAfter(cause);
          onChange(event.currentTarget.value);
        }}
      />
      {note && (
        <p
          id={`${id}-note`}
          class={complaint ? 'small fault' : 'small muted'}
          role={complaint ? 'alert' : undefined}
        >
          {note}
        </p>
      )}
    </div>
  );
}

/** A fault that belongs to no single input. */
export function Fault({
  fault,
  children,
}: {
  fault?: FieldError;
  children: string | false | undefined;
}): VNode | null {
  useShownBesideField(children ? fault : undefined);
  if (!children) return null;
  return (
    <p class="small fault" role="alert">
      {children}
    </p>
  );
}

/** What was typed into a `datetime-local` field, in the customer's own time zone. */
export const dateOf = (typed: string): Date | undefined => (typed ? new Date(typed) : undefined);

export function typedOf(time: string): string {
  const moment = new Date(time);
  return new Date(+moment - moment.getTimezoneOffset() * 60_000).toISOString().slice(0, 16);
}

interface CheckFieldProps {
  type?: 'radio';
  name?: string;
  label: ComponentChildren;
  help?: string;
  checked: boolean;
  required?: boolean;
  disabled?: boolean;
  onChange: (checked: boolean) => void;
}

export function CheckField({ label, help, onChange, ...attributes }: CheckFieldProps): VNode {
  return (
    <label class="check">
      <input
        type="checkbox"
        {...(attributes as object)}
        onChange={(event) => onChange(event.currentTarget.checked)}
      />
      <span>
        {label}
        {help && <span class="small muted">{help}</span>}
      </span>
    </label>
  );
}

export function SelectField({
  label,
  value,
  onChange,
  options,
}: FieldProps & { options: Record<string, string> }): VNode {
  const id = useId();
  return (
    <div class="field">
      <label for={id}>{label}</label>
      <select id={id} value={value} onChange={(event) => onChange(event.currentTarget.value)}>
        {Object.entries(options).map(([option, name]) => (
          <option key={option} value={option}>
            {name}
          </option>
        ))}
      </select>
    </div>
  );
}

/** A form's `onSubmit` that stays on the page. */
export function submitting(work: () => void): (event: Event) => void {
  return (event) => {
    event.preventDefault();
    work();
  };
}
