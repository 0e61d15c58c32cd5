import { PutEventsCommand } from '@aws-sdk/client-eventbridge';
import { EVENT_SOURCE } from '../core/deployment.ts';
import type { Bus } from '../queue/ports.ts';
import { call } from './call.ts';
import type { Clients } from './clients.ts';
import { sendEntries } from './entries.ts';

export function eventBus(client: Clients['events'], EventBusName: string): Bus {
  return {
    publish: (events, ctx) =>
      sendEntries(ctx, events, async (batch) => {
        const Entries = batch.map((event) => ({
          EventBusName,
          Source: EVENT_SOURCE,
          DetailType: event['detail-type'],
          Detail: JSON.stringify(event.detail),
        }));
        const { Entries: results = [] } = await call(ctx, client, new PutEventsCommand({ Entries }), {});
        return batch.flatMap((entry, index) => {
          const { ErrorCode: code, ErrorMessage: message = '' } = results[index] ?? {};
          return code ? [{ entry, code, message, byClient: false }] : [];
        });
      }),
  };
}
