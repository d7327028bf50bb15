/** Each fault in a refused request is shown once: beside its field if the form has that field, or else in the notice. */
import { signal } from '@preact/signals';
import { useLayoutEffect } from 'preact/hooks';
import type { FieldError } from '../../../src/domain/problem.js';
import { language } from '../i18n/index.js';

const shown = signal({ besideFields: new WeakSet<FieldError>() });

/** Records that a field shows this fault. The record outlasts the field, so a removed field leaves no error behind. */
export function useShownBesideField(fault: FieldError | undefined): void {
  useLayoutEffect(() => {
    if (fault) shown.value = { besideFields: shown.peek().besideFields.add(fault) };
  }, [fault]);
}

export const isShownBesideField = (fault: FieldError): boolean => shown.value.besideFields.has(fault);

/**
 * The service's words for a fault. They are in English, so other languages get the field's `rule` before them. A fault
 * that the page itself found has only the rule.
 */
export function wordsFor(fault: FieldError | undefined, rule: string): string | undefined {
  if (!fault?.message) return fault && rule;
  return language.value === 'en' ? fault.message : `${rule} (${fault.message})`;
}
