import {
  countMessages,
  describeAlarms,
  lastHeartbeat,
  type Stack,
  type StackClients,
} from '../../aws/stack.ts';
import { MINUTE } from '../../core/clock.ts';
import { hasCode } from '../../core/failure.ts';
import type { CallContext } from '../../core/retry.ts';
import { OUTPUT } from '../../core/stack-names.ts';
import { counted } from '../../core/text.ts';
import { version } from '../../core/version.ts';
import { type Diagnosis, diagnosis } from './finding.ts';

/** Whether the deployed stack is the right one, and at work. */

type Access = CallContext & StackClients;

/** As for the alarm: three runs of `watch`. */
const SILENCE = 15 * MINUTE;

/** The other two, watcher-silent and dead-letters, are checked at their source. */
const ALARMS = ['queue-old', 'services-unready', 'sweep-failing', 'brake-engaged', 'orphans-remain'];

export function noStack(name: string, region: string): Diagnosis {
  return diagnosis(
    'fail',
    `There is no stack ${name} in ${region}.`,
    'Deploy it with "npx cdk deploy". Pass --stack if it has another name, or --no-stack if you use "berth run".',
  );
}

export function checkDeployment(
  { name, status, statusReason, outputs }: Stack,
  clusterName: string,
  vpcId: string | undefined,
): Diagnosis {
  const state = `${name} is ${status}${statusReason ? ` (${statusReason})` : ''}.`;
  const seeEvents = `Find the cause with "aws cloudformation describe-stack-events --stack-name ${name}", and deploy again.`;
  if (/^(CREATE|UPDATE|IMPORT|REVIEW).*_IN_PROGRESS$/.test(status)) {
    return diagnosis('warn', state, 'Wait for it to finish.');
  }
  if (!/^(CREATE|UPDATE|IMPORT).*_COMPLETE$/.test(status)) return diagnosis('fail', state, seeEvents);

  const { [OUTPUT.clusterName]: itsCluster, [OUTPUT.vpcId]: itsVpc, [OUTPUT.version]: itsVersion } = outputs;
  if (!itsCluster) {
    return diagnosis(
      'unknown',
      `Not checked: ${name} lacks the outputs of a BerthStack.`,
      'Pass --no-stack if you use the Berth construct in a stack of your own.',
    );
  }
  if (itsCluster !== clusterName || (vpcId && itsVpc !== vpcId)) {
    return diagnosis(
      'fail',
      `${name} serves ${itsCluster} in ${itsVpc}.`,
      'Check --cluster-name, --vpc-id and --stack, or deploy it with the right settings.',
    );
  }
  if (status.includes('ROLLBACK')) {
    return diagnosis('warn', `${state} It runs as before its last update.`, seeEvents);
  }
  const message = `${name} runs berth ${itsVersion} as a ${outputs[OUTPUT.mode]}`;
  return itsVersion === version()
    ? diagnosis('pass', `${message}.`)
    : diagnosis(
        'warn',
        `${message}, and this is ${version()}.`,
        'Use one version for both, or "berth validate" may see drift where there is none.',
      );
}

export async function checkWatcher(
  aws: Access,
  { createdAt, outputs }: Stack,
  clusterName: string,
): Promise<Diagnosis> {
  const last = await lastHeartbeat(aws, clusterName);
  const now = aws.clock.now();
  const ago = (time: number): string =>
    `${counted(Math.max(0, Math.floor((now - time) / MINUTE)), 'minute')} ago`;
  if (last !== undefined && now - last <= SILENCE) {
    return diagnosis('pass', `watch last reported ${ago(last)}.`);
  }
  if (now - createdAt < SILENCE) {
    return diagnosis(
      'unknown',
      `Too early to tell: the stack was made ${ago(createdAt)}, and watch may take 15 to report.`,
      'Try again later.',
    );
  }
  return diagnosis(
    'fail',
    last === undefined
      ? 'watch has not listed the cluster in the last hour.'
      : `watch last listed the cluster ${ago(last)}.`,
    `Read "aws logs tail /aws/lambda/${outputs[OUTPUT.watchFunction]} --since 30m", and docs/operating.md#watcher-silent.`,
  );
}

export async function checkDeadLetters(aws: Access, { outputs }: Stack): Promise<Diagnosis[]> {
  const urls = outputs[OUTPUT.deadLetterQueues]?.split(',') ?? [];
  if (urls.length === 0) {
    return [diagnosis('unknown', `Not checked: the stack has no output ${OUTPUT.deadLetterQueues}.`)];
  }
  const check = async (url: string): Promise<Diagnosis[]> => {
    const name = url.slice(url.lastIndexOf('/') + 1);
    try {
      const count = await countMessages(aws, url);
      const remedy = `Read one with "aws sqs receive-message --queue-url ${url}", and see docs/operating.md#dead-letters.`;
      return count === 0 ? [] : [diagnosis('fail', `${name} holds ${counted(count, 'message')}.`, remedy)];
    } catch (error) {
      if (!hasCode(error, 'QueueDoesNotExist')) throw error;
      return [diagnosis('fail', `The queue ${name} is gone.`, 'Destroy the stack and deploy it again.')];
    }
  };
  const faults = (await Promise.all(urls.map(check))).flat();
  return faults.length > 0 ? faults : [diagnosis('pass', 'There are none.')];
}

export async function checkAlarms(aws: Access, { name, outputs }: Stack): Promise<Diagnosis[]> {
  const prefix = outputs[OUTPUT.sweepFunction]?.replace(/-sweep$/, '') ?? name;
  const alarms = await describeAlarms(
    aws,
    ALARMS.map((each) => `${prefix}-${each}`),
  );
  if (alarms.length === 0) {
    return [diagnosis('unknown', `Not checked: CloudWatch has none of the alarms of ${name}.`)];
  }
  const faults = alarms
    .filter(({ firing }) => firing)
    .map((alarm) =>
      diagnosis(
        'fail',
        `${alarm.name} is firing. ${alarm.description.replace(/ Runbook:.*/, '')}`,
        `See docs/operating.md#${alarm.name.slice(prefix.length + 1)}.`,
      ),
    );
  return faults.length > 0 ? faults : [diagnosis('pass', 'None is firing.')];
}
