import type { VNode } from 'preact';
import { useId, useMemo, useRef, useState } from 'preact/hooks';
import { hasCertificate, hasKey, hasPassphrase, type Pem, readPemFiles } from '../certificate.js';
import type { Texts } from '../i18n/en.js';
import { formatTime, language, useTexts } from '../i18n/index.js';
import { CheckField, Fault, TextField } from '../ui/field.js';
import type { OptionsProps, SectionProps } from './props.js';

const BLANK: Pem = { certificate: '', private_key: '' };

/** The service's messages are in English and have no code, so the Russian message is chosen by what was sent. */
function faultOf(part: keyof Pem, message: string, sent: Pem, t: Texts['certificate']): string {
  if (language.value === 'en') return message;
  const text = `${sent.certificate}\n${sent.private_key}`;
  const [expiredOn] = /\d{4}-\d\d-\d\d/.exec(message) ?? [];
  if (expiredOn)
    return t.faults.expired(new Date(expiredOn).toLocaleDateString(language.value, { timeZone: 'UTC' }));
  if (part === 'certificate')
    return hasCertificate(text)
      ? `${t.faults.unusable} (${message})`
      : `${t.faults.noCertificate} ${t.convert}`;
  if (hasPassphrase(text)) return t.faults.passphrase;
  return hasKey(text) ? t.faults.mismatch : `${t.faults.noKey} ${t.convert}`;
}

function PemFields({ pem, edit, error }: SectionProps & { pem: Pem }): VNode {
  const t = useTexts().certificate;
  const id = useId();
  const [notPem, setNotPem] = useState<string[]>([]);
  const sent = useMemo(() => pem, [error]);
  const latest = useRef(pem);
  latest.current = pem;
  const change = (parts: Partial<Pem>): void => edit({ client_certificate: { ...latest.current, ...parts } });

  async function choose(input: HTMLInputElement): Promise<void> {
    const read = await readPemFiles([...(input.files ?? [])]);
    // Otherwise the same file could not be chosen again after it was corrected.
    input.value = '';
    setNotPem(read.notPem);
    change(read.parts);
  }

  function field(part: keyof Pem, help: string): VNode {
    const fault = error?.faultAt(`client_certificate.${part}`);
    return (
      <TextField
        isMultiline
        class="pem"
        label={t[part]}
        help={help}
        value={pem[part]}
        onChange={(text) => change({ [part]: text })}
        fault={fault}
        error={fault && pem === sent && faultOf(part, fault.message, sent, t)}
      />
    );
  }

  return (
    <>
      <div class="row">
        <button type="button" onClick={() => document.getElementById(id)?.click()}>
          {t.choose}
        </button>
        <span class="small muted">{t.orPaste}</span>
        <input id={id} type="file" multiple hidden onChange={(event) => void choose(event.currentTarget)} />
      </div>
      <Fault>{notPem.length > 0 && `${t.notPem(notPem.join(', '))} ${t.convert}`}</Fault>
      {field('certificate', t.certificateHelp)}
      {field('private_key', t.keyHelp)}
    </>
  );
}

export function CertificateFields({ stored, movesHost, ...section }: OptionsProps): VNode {
  const t = useTexts().certificate;
  const { form, edit } = section;
  const [given, current] = [form.client_certificate, stored?.client_certificate];

  return (
    <>
      <CheckField
        label={t.use}
        help={current && !given ? t.removed : t.useHelp}
        checked={given !== null}
        onChange={(isOn) => edit({ client_certificate: isOn ? (current ? 'kept' : BLANK) : null })}
      />
      {given && (
        <div class="stack nested">
          {given === 'kept' ? (
            <div class="spread">
              <span class="small">
                {current && t.stored(current.subject, formatTime(current.expires_at))}
              </span>
              <button type="button" onClick={() => edit({ client_certificate: BLANK })}>
                {t.replace}
              </button>
            </div>
          ) : (
            <PemFields {...section} pem={given} />
          )}
          <Fault fault={section.error?.faultAt('client_certificate')}>
            {movesHost && given === 'kept' && t.again}
          </Fault>
        </div>
      )}
    </>
  );
}
