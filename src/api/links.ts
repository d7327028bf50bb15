export interface LinkSettings {
  publicUrl: string | undefined;
  temporalUiUrl: string;
  temporal: { namespace: string };
}

/** Makes the addresses that replies point to. */
export class Links {
  constructor(private readonly settings: LinkSettings) {}

  /** The token travels in the fragment, which a browser sends to no server and so to no log. */
  settingsPage(token: string, requestOrigin: string): string {
    return `${this.settings.publicUrl ?? requestOrigin}/settings/webhooks#token=${token}`;
  }

  workflow(workflowId: string): string {
    const { temporalUiUrl, temporal } = this.settings;
    const namespace = encodeURIComponent(temporal.namespace);
    return `${temporalUiUrl}/namespaces/${namespace}/workflows/${encodeURIComponent(workflowId)}`;
  }
}
