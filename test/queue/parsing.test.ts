import { describe, expect, test } from '@jest/globals';
import fc from 'fast-check';
import { EVENT, EVENT_SOURCE } from '../../shared/core/deployment.ts';
import { BadMessage } from '../../shared/queue/bad-message.ts';
import { parseEvent } from '../../shared/queue/events.ts';
import { parseRoutable } from '../../shared/queue/messages.ts';
import { parseRequest } from '../../shared/queue/requests.ts';
import { expectValueOrClearError, RUNS, text } from '../fake/any-text.ts';
import { HUGE } from '../fake/huge-text.ts';

/** Mostly the right value, so that one field at a time is wrong. */
const mostly = <T>(...right: T[]) =>
  fc.oneof({ arbitrary: fc.constantFrom(...right), weight: 8 }, text, fc.jsonValue(), fc.constant(undefined));

describe('events', () => {
  const event = fc.record({
    id: mostly('1'),
    source: mostly(EVENT_SOURCE),
    'detail-type': mostly(...Object.values(EVENT)),
    detail: fc.record({
      cluster: mostly('prod'),
      namespace: mostly('shop'),
      name: mostly('web'),
      scope: mostly('targets'),
    }),
  });

  test('any JSON gives an event of this cluster, with names that are safe in a path, or a clear refusal', () => {
    const parse = (input: unknown) => {
      const { detail } = parseEvent(input, 'prod');
      expect(detail.cluster).toBe('prod');
      expect('name' in detail ? `${detail.namespace}/${detail.name}` : 'a/b').toMatch(
        /^[a-z0-9-]+\/[a-z0-9-]+$/,
      );
      return detail;
    };
    fc.assert(
      fc.property(fc.oneof(event, fc.jsonValue()), (input) =>
        expectValueOrClearError(() => parse(input), BadMessage),
      ),
      RUNS,
    );
  });

  const withDetail = (detail: unknown) => ({
    id: '1',
    source: EVENT_SOURCE,
    'detail-type': EVENT.service,
    detail,
  });

  test('256 KiB is refused', () => {
    for (const name of HUGE) {
      expect(() =>
        parseRoutable(JSON.stringify(withDetail({ cluster: 'prod', namespace: 'a', name })), 'prod'),
      ).toThrow(BadMessage);
    }
  });

  test('a deeply nested event is refused', () => {
    const body = JSON.stringify(withDetail('NESTED')).replace(
      '"NESTED"',
      '['.repeat(4000) + ']'.repeat(4000),
    );
    expect(() => parseRoutable(body, 'prod')).toThrow(BadMessage);
  });
});

describe('queue messages', () => {
  const request = fc.record({
    v: mostly(1),
    service: mostly('shop/web'),
    scope: mostly('full'),
    correlationId: mostly('1'),
    retry: mostly({ attempt: 1, since: 0 }),
  });
  const delayed = fc.record({
    v: mostly(1),
    type: mostly('hint', 'nodes'),
    hint: request,
    cause: mostly('due'),
    correlationId: mostly('1'),
  });

  describe.each([
    ['a reconcile request', parseRequest, request],
    ['a delayed message', (body: string) => parseRoutable(body, 'prod'), delayed],
  ] as [string, (body: string) => unknown, fc.Arbitrary<unknown>][])('%s', (_, parse, message) => {
    test('any body gives a value or a clear refusal', () => {
      const body = fc.oneof(
        message.map((each) => JSON.stringify(each)),
        fc.json(),
        text,
      );
      fc.assert(
        fc.property(body, (given) => expectValueOrClearError(() => parse(given), BadMessage)),
        RUNS,
      );
    });

    test('256 KiB is refused', () => {
      for (const body of HUGE) expect(() => parse(body)).toThrow(BadMessage);
    });
  });
});
