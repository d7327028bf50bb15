import { createParamDecorator } from '@nestjs/common';
import { ApiHeader } from '@nestjs/swagger';
import type { FastifyRequest } from 'fastify';
import { invalid } from '../../domain/problem.js';

const HEADER = 'If-Match';

export const TakesIfMatch = (): MethodDecorator =>
  ApiHeader({
    name: HEADER,
    required: false,
    description: 'The receiver\'s version in quotes, such as "3". A stale one gets 412.',
  });

/** The versions in `If-Match`, or undefined if any version will do. Quotes are optional, because shells strip them. */
export const SeenVersions = createParamDecorator((_: unknown, context): number[] | undefined => {
  const given = context.switchToHttp().getRequest<FastifyRequest>().headers['if-match']?.trim();
  if (!given || given === '*') return undefined;
  return given.split(',').map((tag) => {
    const version = /^(?:W\/)?("?)(\d{1,9})\1$/.exec(tag.trim())?.[2];
    if (!version)
      throw invalid({ field: HEADER, message: 'Give the receiver\'s version in quotes, such as "3".' });
    return Number(version);
  });
});
