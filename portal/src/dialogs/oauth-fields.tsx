import type { VNode } from 'preact';
import type { UrlProblem } from '../../../src/domain/url-problems.js';
import { useTexts } from '../i18n/index.js';
import { wordsFor } from '../ui/faults.js';
import { CheckField, Fault, TextField } from '../ui/field.js';
import type { OptionsProps } from './props.js';
import { hasTwoAuthorizations, type OAuthForm } from './receiver-form.js';

/**
 * A browser fills and saves any form with a password field as a login, whatever `autocomplete` says, so the secret is a
 * plain text field. These attributes say the same to 1Password, Bitwarden and LastPass.
 */
const NOT_A_LOGIN = {
  'data-1p-ignore': true,
  'data-bwignore': true,
  'data-lpignore': true,
  autocapitalize: 'off',
};

export function OAuthFields({ form, edit, error, stored, movesHost }: OptionsProps): VNode {
  const { oauth: t, urlProblems } = useTexts();
  const current = stored?.oauth;
  const untouched: OAuthForm = {
    token_url: current?.token_url ?? '',
    client_id: current?.client_id ?? '',
    client_secret: '',
    scope: current?.scope ?? '',
  };
  const shown = form.oauth === 'kept' ? untouched : form.oauth;

  function change(oauth: OAuthForm | null): void {
    edit({ oauth: current && JSON.stringify(oauth) === JSON.stringify(untouched) ? 'kept' : oauth });
  }

  function refusalOf(name: keyof OAuthForm): string | undefined {
    const fault = error?.faultAt(`oauth.${name}`);
    return name === 'token_url' ? urlProblems[fault?.reason as UrlProblem] : wordsFor(fault, t.faults[name]);
  }

  const field = (typed: OAuthForm, name: keyof OAuthForm, attributes: object = {}): VNode => (
    <TextField
      {...NOT_A_LOGIN}
      label={t[name]}
      value={typed[name]}
      onChange={(value) => change({ ...typed, [name]: value })}
      fault={error?.faultAt(`oauth.${name}`)}
      error={refusalOf(name)}
      {...attributes}
    />
  );

  const isKept = form.oauth === 'kept';
  const isOwed = current && !shown?.client_secret && (movesHost || !isKept);
  return (
    <>
      <CheckField
        label={t.use}
        help={current && !shown ? t.removed : t.useHelp}
        checked={shown !== null}
        onChange={(isOn) => change(isOn ? untouched : null)}
      />
      {shown && (
        <div class="stack nested">
          {field(shown, 'token_url', { inputMode: 'url', placeholder: 'https://example.com/oauth/token' })}
          {field(shown, 'client_id')}
          {field(shown, 'client_secret', {
            help: isKept ? t.secretKept : t.secretHelp,
            warning: isOwed && (isKept ? t.again : t.secretAgain),
            ...(isKept &&
              movesHost && { fault: error?.faultAt('oauth'), error: error?.faultAt('oauth') && t.again }),
          })}
          {field(shown, 'scope', { help: t.scopeHelp })}
          <Fault fault={error?.faultAt('oauth')}>{hasTwoAuthorizations(form, stored) && t.conflict}</Fault>
        </div>
      )}
    </>
  );
}
