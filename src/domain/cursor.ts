import { z } from 'zod';

export const CURSOR_MESSAGE = 'Give a next_cursor from this same list, unchanged.';

/** A position in a list: a number, and the id of the row there. It is opaque to callers, so its format may change. */
export interface Cursor {
  place: string;
  id: string;
}

const FORM = /^(\d{1,18})\.(\d{1,18}|[\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12}|)$/;

export function encodeCursor({ place, id }: Cursor): string {
  return Buffer.from(`${place}.${id}`).toString('base64url');
}

export function decodeCursor(text: string): Cursor | undefined {
  const [, place, id = ''] = FORM.exec(Buffer.from(text, 'base64url').toString()) ?? [];
  return place !== undefined && encodeCursor({ place, id }) === text ? { place, id } : undefined;
}

export const cursor = z
  .string(CURSOR_MESSAGE)
  .trim()
  .transform(decodeCursor)
  .pipe(z.custom<Cursor>(Boolean, CURSOR_MESSAGE));
