import type { ComponentChildren, InputHTMLAttributes, VNode } from 'preact';
import { useEffect, useId, useState } from 'preact/hooks';

interface FieldProps {
  label: string;
  value: string;
  onChange: (value: string) => void;
}

type TextFieldProps = FieldProps & {
  help?: string;
  error?: string | false;
  type?: 'text' | 'password' | 'datetime-local';
  isMultiline?: boolean;
} & Pick<InputHTMLAttributes, 'placeholder' | 'inputMode' | 'required'>;

/** An input that takes the focus when it has a fault, and shows that until it is edited. */
export function TextField({
  label,
  onChange,
  help,
  error,
  isMultiline,
  ...attributes
}: TextFieldProps): VNode {
  const id = useId();
  const [fault, setFault] = useState(error);
  useEffect(() => {
    setFault(error);
    if (error) document.getElementById(id)?.focus();
  }, [error]);
  const note = fault || help;
  const Control = (isMultiline ? 'textarea' : 'input') as 'input';

  return (
    <div class="field">
      <label for={id}>{label}</label>
      <Control
        {...(attributes as InputHTMLAttributes & { type: 'text' })}
        id={id}
        autocomplete="off"
        spellcheck={false}
        aria-invalid={Boolean(fault)}
        aria-describedby={note ? `${id}-note` : undefined}
        onInput={(event) => {
          setFault(false);
          onChange(event.currentTarget.value);
        }}
      />
      {note && (
        <p id={`${id}-note`} class={fault ? 'small fault' : 'small muted'} role={fault ? 'alert' : undefined}>
          {note}
        </p>
      )}
    </div>
  );
}

/** What was typed into a `datetime-local` field, in the customer's own time zone. */
export const dateOf = (typed: string): Date | undefined => (typed ? new Date(typed) : undefined);

interface CheckFieldProps {
  label: ComponentChildren;
  help?: string;
  checked: boolean;
  required?: boolean;
  onChange: (checked: boolean) => void;
}

export function CheckField({ label, help, onChange, ...attributes }: CheckFieldProps): VNode {
  return (
    <label class="check">
      <input type="checkbox" {...attributes} onChange={(event) => onChange(event.currentTarget.checked)} />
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
