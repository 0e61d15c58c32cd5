import { ACMClient } from '@aws-sdk/client-acm';
import { awsClients, type AwsConfig } from '../../../cli/connect/aws-clients.ts';
import { systemClock } from '../../../shared/core/clock.ts';

/** On what a run makes outside its VPC, and on the VPC. Its value is the run's id. */
export const RUN_TAG = 'berth-contract-run';

/** ACM cannot list by tag. */
export const domainOf = (runId: string) => `${runId}.berth-contract.invalid`;

/**
 * Clients that pause before every call, so that AWS's listings can catch up. Once `signal` aborts they start no
 * new call, but they finish the ones under way: the clean-up must be able to see what those made.
 */
export function openAccess(config: AwsConfig, pauseMs: number, signal?: AbortSignal) {
  const clients = { ...awsClients(config), acm: new ACMClient(config) };
  const clock = { ...systemClock, sleep: (ms: number) => systemClock.sleep(ms, signal) };
  for (const { middlewareStack } of [clients.ec2, clients.elb, clients.acm] as ACMClient[]) {
    middlewareStack.add((next) => async (request) => {
      await clock.sleep(pauseMs);
      signal?.throwIfAborted();
      return next(request);
    });
  }
  return { ...clients, clock, random: Math.random, deadline: Infinity };
}

export type Access = ReturnType<typeof openAccess>;
