import { QueryClientProvider } from '@tanstack/preact-query';
import { render, type VNode } from 'preact';
import { queryClient } from './requests.js';
import { LateFailureDialog } from './ui/late-failure.js';
import './styles/base.css';
import './styles/controls.css';
import './styles/pages.css';

export function mount(app: VNode): void {
  render(
    <QueryClientProvider client={queryClient}>
      {app}
      <LateFailureDialog />
    </QueryClientProvider>,
    document.body,
  );
}
