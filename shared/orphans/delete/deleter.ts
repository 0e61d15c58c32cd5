import { compact, sortBy } from 'es-toolkit';
import pMap from 'p-map';
import { applyWhole } from '../../aws/apply.ts';
import type { Inventory } from '../../aws/inventory.ts';
import { Failure } from '../../core/failure.ts';
import { type Log, withFields } from '../../core/log.ts';
import { listSome } from '../../core/text.ts';
import { describeRef, describeStep } from '../../model/describe.ts';
import type { Step } from '../../model/steps.ts';
import type { Sources } from '../read-evidence.ts';
import type { Finding } from '../findings.ts';
import { ofKind, type Resource, type ResourceSet } from '../../model/resources.ts';
import { attachmentOf, type Blocker, blockerOf, explain } from './blockers.ts';
import { recheck } from './recheck.ts';
import { stepsOf } from './steps.ts';

const HEADLINES = {
  delete: 'Deleting',
  retain: 'Retaining',
  mark: 'Marking as orphaned',
  wait: 'Waiting',
  keep: 'Keeping',
};

/** Carries out decisions. The reconciler, the sweeps and teardown delete through this and nothing else. */
export class Deleter {
  /** By id. AWS may go on listing a removed resource for a while. */
  readonly removed = new Map<string, Resource>();
  /** Writes that have succeeded. A lagging listing would otherwise cause them to be repeated. */
  readonly #done = new Set<string>();
  readonly #announced = new Set<string>();
  readonly #log: Log;

  constructor(log: Log) {
    this.#log = log;
  }

  /** Grows with every write that succeeds. */
  get progress(): number {
    return this.#done.size;
  }

  /** The findings without what this deleter has removed. A finding with no resource left is dropped. */
  remaining(findings: Finding[]): Finding[] {
    const stays = ({ id }: Resource): boolean => !this.removed.has(id);
    return findings
      .map((each) => ({ ...each, resources: each.resources.filter(stays), users: each.users.filter(stays) }))
      .filter(({ resources }) => resources.length > 0);
  }

  /** Tries each finding once. A finding that is stuck does not hold up the others. */
  async execute(sources: Sources, findings: Finding[]): Promise<Blocker[]> {
    const deletions = findings.filter(({ decision }) => decision.action === 'delete');
    const planned = deletions.flatMap(({ resources }) => resources.map(({ id }) => id));
    const going = new Set([...this.removed.keys(), ...planned]);
    const blockers: Blocker[] = [];
    // Write all tags first: deleting one set can remove the only sign that another set was ever used.
    for (const finding of findings) blockers.push(...(await this.#attempt(sources, finding, false, going)));
    for (const finding of sortBy(deletions, [({ users }) => Math.sign(users.length)])) {
      const untagged = blockers.some(({ id }) => finding.resources.some((each) => each.id === id));
      if (!untagged) blockers.push(...(await this.#attempt(sources, finding, true, going)));
    }
    return blockers;
  }

  async #attempt(
    sources: Sources,
    found: Finding,
    deleting: boolean,
    going: Set<string>,
  ): Promise<Blocker[]> {
    const [finding] = this.remaining([found]);
    const first = finding?.resources[0];
    if (!first) return [];
    const { owner, users } = finding;
    const { action, why, due } = finding.decision;
    const steps = stepsOf(finding).filter(
      (step) =>
        (step.kind === 'delete' || step.kind === 'revoke') === deleting && !this.#done.has(keyOf(step)),
    );
    if (steps.length === 0 || sources.inventory.aws.signal?.aborted) return [];

    const log = withFields(this.#log, { key: owner.object?.name ?? 'cluster', maker: owner.controller });
    try {
      if (deleting && users.length > 0) {
        throw new Failure('blocked', `it goes after ${listSome(users.map(describeRef), 3)}`);
      }
      if (deleting || action === 'retain') await recheck(sources, finding);
      const resources = finding.resources.map(({ id }) => id);
      // The last resource is deleted last, so it identifies the set in every round.
      const announcement = `${action} ${resources.at(-1)}`;
      if (deleting === (action === 'delete') && !this.#announced.has(announcement)) {
        this.#announced.add(announcement);
        const fields = { evidence: why, resources, due: due && new Date(due).toISOString() };
        log.info(`${HEADLINES[action]}: ${why}`, fields);
      }
      return await this.#perform(sources.inventory, finding, steps, log, (id) => going.has(id));
    } catch (error) {
      return [blockerOf(first.id, describeRef(first), error)];
    }
  }

  async #perform(
    inventory: Inventory,
    finding: Finding,
    steps: Step[],
    log: Log,
    isGoing: (id: string) => boolean,
  ): Promise<Blocker[]> {
    const blockers: Blocker[] = [];
    /** Security groups whose rules could not be revoked. */
    const held = new Set<string | undefined>();
    for (const step of steps) {
      const targets = resourcesIn(step, finding);
      const cited =
        step.kind === 'revoke'
          ? ofKind('security-group', finding.resources).filter(({ id }) =>
              step.rules.some(({ source }) => source === id),
            )
          : [];
      if ([step.on, ...cited].some(({ id }) => held.has(id))) continue;
      const [attached] = compact(await pMap(cited, ({ id }) => attachmentOf(inventory, id)));
      const failure = attached ?? (await applyWhole(inventory.aws, step, log));
      if (!failure) {
        this.#done.add(keyOf(step));
        for (const each of targets) this.removed.set(each.id, each);
        continue;
      }
      const stuck = targets[0] ?? step.on;
      const cause = attached ?? (await explain(inventory, step.on, failure, isGoing));
      blockers.push(blockerOf(stuck.id ?? '', describeRef(stuck), cause));
      // A load balancer that stays keeps its target groups, rules and security groups.
      if (finding.decision.action === 'retain' || step.on.kind === 'load-balancer') break;
      for (const { id } of cited) held.add(id);
    }
    return blockers;
  }
}

/** A mark's time differs from round to round, so the key leaves it out. */
function keyOf(step: Step): string {
  return step.kind === 'tag'
    ? `tag ${step.on.id} ${Object.keys(step.to).join()}`
    : `${step.on.id} ${describeStep(step)}`;
}

/** The resources that a step removes. */
function resourcesIn(step: Step, { resources }: ResourceSet): Resource[] {
  if (step.kind === 'revoke') {
    return ofKind('rule', resources).filter(({ groupId }) => groupId === step.on.id);
  }
  return step.kind === 'delete' ? resources.filter(({ id }) => id === step.on.id) : [];
}
