import type { InputHTMLAttributes, VNode } from 'preact';
import { useEffect, useId, useRef } from 'preact/hooks';

interface FieldProps {
  label: string;
  value: string;
  onChange: (value: string) => void;
}

type TextFieldProps = FieldProps & {
  help?: string;
  error?: string | false;
  type?: 'text' | 'password' | 'datetime-local';
} & Pick<InputHTMLAttributes, 'placeholder' | 'inputMode' | 'required'>;

/** An input whose fault is shown beside it, and which takes the focus when it has one. */
export function TextField({ label, onChange, help, error, ...attributes }: TextFieldProps): VNode {
  const id = useId();
  const input = useRef<HTMLInputElement>(null);
  useEffect(() => {
    if (error) input.current?.focus();
  }, [error]);
  const note = error || help;
  return (
    <div class="field">
      <label for={id}>{label}</label>
      <input
        {...(attributes as InputHTMLAttributes & { type: 'text' })}
        id={id}
        ref={input}
        autocomplete="off"
        spellcheck={false}
        aria-invalid={Boolean(error)}
        aria-describedby={note ? `${id}-note` : undefined}
        onInput={(event) => onChange(event.currentTarget.value)}
      />
      {note && (
        <p id={`${id}-note`} class={error ? 'small fault' : 'small muted'} role={error ? 'alert' : undefined}>
          {note}
        </p>
      )}
    </div>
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
