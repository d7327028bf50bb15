export interface LinkSettings {
  publicUrl: string | undefined;
  temporalUiUrl: string;
  temporal: { namespace: string };
}

/** Makes the addresses that replies point to. */
export class Links {
  constructor(private readonly settings: LinkSettings) {}

  workflow(workflowId: string): string {
    const { temporalUiUrl, temporal } = this.settings;
    const namespace = encodeURIComponent(temporal.namespace);
    return `${temporalUiUrl}/namespaces/${namespace}/workflows/${encodeURIComponent(workflowId)}`;
  }
}
