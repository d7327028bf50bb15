import { Ajv2020 } from 'ajv/dist/2020.js';
import formats from 'ajv-formats';
import type { Reply, ReplyCheck } from './api.js';

/** The document leaves replies open to later fields. Here a field that it lacks is a fault. */
function closed(_key: string, value: any): unknown {
  return value?.type === 'object' && value.properties ? { additionalProperties: false, ...value } : value;
}

/** What a request that reaches no route may get. */
const NO_ROUTE = Object.fromEntries(
  Object.entries({ 400: '`bad_request`', 404: '`not_found`', 405: '`method_not_allowed`' }).map(
    ([status, description]) => [
      status,
      {
        description,
        content: { 'application/problem+json': { schema: { $ref: '#/components/schemas/Problem' } } },
      },
    ],
  ),
);

/** Throws at a reply whose status, media type, error code or body departs from this OpenAPI document. */
export function replyCheck(document: string): ReplyCheck {
  const { paths, components } = JSON.parse(document, closed);
  const ajv = new Ajv2020({ strict: false, validateSchema: false, meta: false, code: { optimize: false } });
  formats.default(ajv).addSchema({ components }, 'api');

  const routes = Object.entries<any>(paths).map(([template, operations]) => ({
    pattern: new RegExp(`^${template.replace(/\{\w+\}/g, '[^/]*')}/?$`),
    operations,
  }));

  function faultIn(responses: any, { status, headers, body }: Reply): string | undefined {
    const response = responses[status];
    if (!response) return 'it lacks this status';
    if (status === 204) return undefined;
    const [type = ''] = headers.get('content-type')!.split(';');
    const ref = response.content?.[type]?.schema.$ref;
    if (!ref) return `it names no schema for ${type}`;
    const validate = ajv.getSchema(`api${ref}`)!;
    if (!validate(body)) return JSON.stringify(validate.errors);
    const isUnlisted = type.includes('problem') && !response.description.includes(`\`${body.code}\``);
    return isUnlisted ? 'it lacks this code' : undefined;
  }

  return (method, url, reply) => {
    const { pathname } = new URL(url, 'http://localhost');
    if (pathname === '/openapi.json') return;
    const [operation] = routes.flatMap(({ pattern, operations }) =>
      pattern.test(pathname) ? (operations[method.toLowerCase()] ?? []) : [],
    );
    const fault = faultIn(operation?.responses ?? NO_ROUTE, reply);
    if (!fault) return;
    const got = `${reply.status} ${JSON.stringify(reply.body).slice(0, 1_000)}`;
    throw new Error(`${method} ${pathname} departs from the OpenAPI document: ${fault}. It gave ${got}`);
  };
}
