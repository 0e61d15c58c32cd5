import { describe, expect, test } from '@jest/globals';
import { eventBus } from '../../shared/aws/eventbridge.ts';
import { sqsQueue } from '../../shared/aws/sqs.ts';
import { World } from '../../demo/world/world.ts';

describe('entries that fail in a call that succeeds', () => {
  const names = Array.from({ length: 25 }, (_, index) => `app-${index}`);

  function sending(service: 'sqs' | 'events', failures: number) {
    const { cloud, clock, ctx } = new World({ nodes: 0 });
    const accepted: string[] = [];
    cloud.onMessage = (_, entry) => void accepted.push(entry.MessageBody!);
    cloud.onEvent = (entry) => void accepted.push(JSON.parse(entry.Detail!).name);
    cloud.failsEntry = (_, entry) => JSON.stringify(entry).includes('app-13') && failures-- > 0;
    const { sqs, events } = cloud.clients();
    const sent =
      service === 'sqs'
        ? sqsQueue(sqs, 'https://sqs.invalid/1/delay').send(
            names.map((body) => ({ body })),
            ctx,
          )
        : eventBus(events, 'bus').publish(
            names.map((name) => ({
              'detail-type': 'Service Changed',
              detail: { cluster: 'prod', namespace: 'default', name },
            })),
            ctx,
          );
    return { accepted, sent: clock.run(sent) };
  }

  test.each(['sqs', 'events'] as const)('are sent to %s again, and no others are', async (service) => {
    const { accepted, sent } = sending(service, 2);
    await sent;
    expect(accepted.toSorted()).toEqual(names.toSorted());
  });

  test.each(['sqs', 'events'] as const)('fail the send to %s if they never get through', async (service) => {
    await expect(sending(service, Infinity).sent).rejects.toThrow(/Internal/);
  });
});
