import { ElasticLoadBalancingV2Client } from '@aws-sdk/client-elastic-load-balancing-v2';
import { EventBridgeClient } from '@aws-sdk/client-eventbridge';
import { CLIENT_OPTIONS } from '../shared/aws/clients.ts';
import { eventBus } from '../shared/aws/eventbridge.ts';
import { watch } from '../shared/controller/watch/watch.ts';
import { lambda, runtime, wiring } from './environment.ts';
import { metric } from './metrics.ts';

const bus = eventBus(new EventBridgeClient(CLIENT_OPTIONS), wiring().busName);

const clients = { elb: new ElasticLoadBalancingV2Client(CLIENT_OPTIONS) };

export const handler = lambda((_, ctx) => watch({ ...runtime, bus, metric, clients }, ctx));
