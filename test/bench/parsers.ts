import { InvalidArgumentError } from 'commander';
import { parseDuration } from '../../cli/commands/flags/duration.ts';
import { EVENT, EVENT_SOURCE } from '../../shared/core/deployment.ts';
import { parseCidr } from '../../shared/model/cidr.ts';
import { BadMessage } from '../../shared/queue/bad-message.ts';
import { parseRoutable } from '../../shared/queue/messages.ts';
import { parseRequest } from '../../shared/queue/requests.ts';
import { HUGE } from '../fake/huge-text.ts';
import { NAME_STARTS, ONE_PER_PARSER } from '../service/annotation-names.ts';
import { read } from '../service/reading.ts';
import type { Figure } from './figures.ts';

type Parser = (text: string) => unknown;

/** A linear pass takes a fraction of this, and a quadratic one many times as long. */
const LIMIT_MS = 1000;

function eventFor(name: string) {
  const detail = { cluster: 'prod', namespace: 'a', name };
  return JSON.stringify({ id: '1', source: EVENT_SOURCE, 'detail-type': EVENT.service, detail });
}

const PARSERS: Record<string, Parser[]> = {
  "an annotation's value": ONE_PER_PARSER.map((name) => (value) => read({ [name]: value })),
  "an annotation's name": NAME_STARTS.map((start) => (rest) => read({ [start + rest]: 'a=b' })),
  'a source range': [parseCidr],
  'a duration': [parseDuration],
  'an event or a queued message': [
    (name) => parseRoutable(eventFor(name), 'prod'),
    (body) => parseRoutable(body, 'prod'),
    parseRequest,
  ],
};

function processorMs(parse: Parser, text: string): number {
  const before = process.cpuUsage();
  try {
    parse(text);
  } catch (error) {
    if (!(error instanceof BadMessage || error instanceof InvalidArgumentError)) throw error;
  }
  return process.cpuUsage(before).user / 1000;
}

export function parserFigures(): Figure[] {
  return Object.entries(PARSERS).map(([name, parsers]) => {
    const times = parsers.flatMap((parse) => HUGE.map((text) => processorMs(parse, text)));
    return { name, value: Math.max(...times), unit: 'ms', atMost: LIMIT_MS };
  });
}
