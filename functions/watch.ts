import { EventBridgeClient } from '@aws-sdk/client-eventbridge';
import { CLIENT_OPTIONS } from '../shared/aws/clients.ts';
import { eventBus } from '../shared/aws/eventbridge.ts';
import { watch } from '../shared/controller/watch/watch.ts';
import { lambda, runtime, wiring } from './environment.ts';
import { metric } from './metrics.ts';

const bus = eventBus(new EventBridgeClient(CLIENT_OPTIONS), wiring().busName);

export const handler = lambda((_, ctx) => watch({ ...runtime, bus, metric }, ctx));
