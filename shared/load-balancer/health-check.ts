// Chooses among a target group's default health checks. The tag `berth/health-default` remembers the choice.
import { isDeepStrictEqual } from 'node:util';
import { SECOND } from '../core/clock.ts';
import type { HealthCheck } from '../model/aws.ts';
import type { Group } from '../model/group.ts';
import { liveTargets } from '../model/health.ts';
import type { HealthSpec } from '../model/intent.ts';
import { TAG, timeIn } from '../model/tags.ts';

/** An existing group. `isFairTrial` is false while its targets may fail for a reason that berth knows. */
interface Trial {
  group: Group;
  isFairTrial: boolean;
  now: number;
}

type Candidate = { name: string; check: HealthCheck };

/** In the order in which berth tries them. */
function candidatesOf({ check, nodeCheck, spareCheck }: HealthSpec): [Candidate, ...Candidate[]] {
  const [plain, spare] = [{ name: 'plain', check }, spareCheck ? [{ name: 'spare', check: spareCheck }] : []];
  return nodeCheck ? [{ name: 'node', check: nodeCheck }, ...spare, plain] : [plain, ...spare];
}

/** Since when no target has passed the check, if that is so. */
function failingSince(
  { group, isFairTrial, now }: Trial,
  check: HealthCheck,
  tagged: number,
): number | undefined {
  if (!isFairTrial || !isDeepStrictEqual(group.healthCheck, check)) return undefined;
  if (!group.targets) return tagged || undefined;
  const fails = liveTargets(group.targets, group.wanted).some(({ state }) => state.startsWith('unhealthy'));
  return fails && !group.targets.some(({ state }) => state === 'healthy') ? tagged || now : undefined;
}

/** The tag that keeps a group on this check. Undefined if berth would not choose the check. */
export function tagKeeping(health: HealthSpec, check: HealthCheck): string | undefined {
  const found = candidatesOf(health).find((each) => isDeepStrictEqual(each.check, check));
  return found && `${found.name}:${health.basis}`;
}

const NO_KUBE_PROXY = 'no-kube-proxy';

/** Whether the check on kube-proxy has had to give way in this group. */
export function lacksKubeProxy({ tags }: Group): boolean {
  return !!tags[TAG.healthDefault]?.split(' ').includes(NO_KUBE_PROXY);
}

/**
 * A group keeps its check until the owner's settings change, or until its targets have had time to pass and none has.
 * `nodesAnswer` is `failed` if berth has seen the check on kube-proxy fail, and false if it is not to try that check.
 */
export function chooseHealthCheck(
  health: HealthSpec,
  nodesAnswer: boolean | 'failed',
  trial: Trial | undefined,
): { check: HealthCheck; tag: string; endsAt?: number } {
  const candidates = candidatesOf(health);
  const [words = '', time] = trial?.group.tags[TAG.healthDefault]?.split(' failing-since ') ?? [];
  const chosen =
    candidates.find(({ name }) => `${name}:${health.basis}` === words.split(' ')[0]) ??
    candidates.find(({ name }) =>
      nodesAnswer === 'failed' ? name !== 'node' : nodesAnswer || name === 'plain',
    ) ??
    candidates[0];
  const tagOf = ({ name }: Candidate): string => {
    const hasFailed = name !== 'node' && (nodesAnswer === 'failed' || chosen.name === 'node');
    return `${name}:${health.basis}${hasFailed ? ` ${NO_KUBE_PROXY}` : ''}`;
  };
  const { check } = chosen;
  // After a UDP port's spare check there is only its traffic port, where no check can pass.
  const next = chosen.name === 'spare' ? undefined : candidates[candidates.indexOf(chosen) + 1];
  // ELB may still show the tag from before berth went on to the next check.
  if (time && next && isDeepStrictEqual(trial?.group.healthCheck, next.check)) {
    return { check: next.check, tag: tagOf(next) };
  }
  const since = trial && failingSince(trial, check, timeIn(time));
  if (!trial || !since || !next) return { check, tag: tagOf(chosen) };
  const endsAt = since + (check.healthyThreshold + 1) * check.interval * SECOND;
  return trial.now < endsAt
    ? { check, tag: `${tagOf(chosen)} failing-since ${new Date(since).toISOString()}`, endsAt }
    : { check: next.check, tag: tagOf(next) };
}
