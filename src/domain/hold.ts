import { z } from 'zod';
import { printable } from './fields.js';

export const holdReason = z.string('Say why, for whoever finds the hold.').trim().pipe(printable(1, 1_000));
