/** Writes `openapi.json` from a running service. */
import { writeFile } from 'node:fs/promises';
import { OwnServers } from './own-servers.js';
import { Stack } from './stack.js';

const servers = await new OwnServers().start();
const stack = await new Stack().prepare({ TEMPORAL_ADDRESS: servers.temporal.address }, servers.postgres.url);
await stack.serve('api');
const { body } = await stack.as().get('/openapi.json');
await writeFile(new URL('../../openapi.json', import.meta.url), `${JSON.stringify(body, null, 2)}\n`);
await stack.stop();
await servers.stop();
