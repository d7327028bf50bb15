export interface LinkSettings {
  publicUrl: string | undefined;
  temporalUiUrl: string;
  temporal: { namespace: string };
}

/** Builds the URLs that appear in replies. */
export class Links {
  constructor(private readonly settings: LinkSettings) {}

  /** The token is in the fragment. Browsers never send the fragment, so the token stays out of server logs. */
  settingsPage(token: string, requestOrigin: string): string {
    return `${this.settings.publicUrl ?? requestOrigin}/settings/webhooks#token=${token}`;
  }

  workflow(workflowId: string): string {
    const { temporalUiUrl, temporal } = this.settings;
    const namespace = encodeURIComponent(temporal.namespace);
    return `${temporalUiUrl}/namespaces/${namespace}/workflows/${encodeURIComponent(workflowId)}`;
  }
}
