import { Logger } from '@aws-lambda-powertools/logger';
import { injectLambdaContext } from '@aws-lambda-powertools/logger/middleware';
import { EKSClient } from '@aws-sdk/client-eks';
import { SecretsManagerClient } from '@aws-sdk/client-secrets-manager';
import middy, { type MiddyfiedHandler } from '@middy/core';
import type { Context } from 'aws-lambda';
import { setMaxListeners } from 'node:events';
import { CLIENT_OPTIONS } from '../shared/aws/clients.ts';
import { readSecret } from '../shared/aws/secrets.ts';
import { SECOND, systemClock } from '../shared/core/clock.ts';
import { type Deployment, DEPLOYMENT_VARIABLE, RESERVE_SECONDS } from '../shared/core/deployment.ts';
import { ConfigurationError } from '../shared/core/failure.ts';
import { withFields } from '../shared/core/log.ts';
import type { CallContext } from '../shared/core/retry.ts';
import { parseSettings } from '../shared/core/settings.ts';
import type { Runtime } from '../shared/cluster/connect.ts';
import { eksConnector, secretConnector } from '../shared/cluster/connectors.ts';

/** What the four functions have in common. It is built once, when a function starts. */

const json = process.env[DEPLOYMENT_VARIABLE];
if (!json) {
  throw new ConfigurationError(
    `${DEPLOYMENT_VARIABLE} is not set. Deploy the functions with the Berth construct.`,
  );
}
export const deployment = JSON.parse(json) as Deployment;
const { access, version } = deployment;
const settings = parseSettings(deployment.settings);

export const eks = new EKSClient(CLIENT_OPTIONS);

function fromSecret(secretArn: string): Runtime['connector'] {
  const secrets = new SecretsManagerClient(CLIENT_OPTIONS);
  return secretConnector((ctx) => readSecret(ctx, secrets, secretArn));
}

const logger = new Logger({ serviceName: 'berth' });

export const runtime: Runtime = {
  settings,
  log: withFields(logger, { cluster: settings.clusterName, version }),
  connector: access.kind === 'eks' ? eksConnector(eks, access.arn) : fromSecret(access.secretArn),
};

export function wiring(): NonNullable<Deployment['wiring']> {
  if (!deployment.wiring) {
    throw new ConfigurationError('This function needs the queues, which sweeper mode does not have.');
  }
  return deployment.wiring;
}

/** Makes a Lambda handler whose calls end before its timeout does. */
export function lambda<Event, Result>(
  work: (event: Event, ctx: CallContext, context: Context) => Promise<Result>,
): MiddyfiedHandler<Event, Result> {
  return middy<Event, Result>()
    .use(injectLambdaContext(logger))
    .handler((event, context) => {
      const ms = Math.max(0, context.getRemainingTimeInMillis() - RESERVE_SECONDS * SECOND);
      // Calls that are under way at the deadline get half the reserve to finish.
      const signal = AbortSignal.timeout(ms + (RESERVE_SECONDS * SECOND) / 2);
      setMaxListeners(0, signal);
      const ctx = { clock: systemClock, random: Math.random, deadline: Date.now() + ms, signal };
      return work(event, ctx, context);
    });
}
