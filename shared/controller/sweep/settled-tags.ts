// ELB returns the tags of only 20 resources a call, and tags seldom change. So a warm sweep keeps those of the
// resources that were plainly in use, and reads only a few of them again each time.

import { difference } from 'es-toolkit';
import { TAG, type Tags } from '../../model/tags.ts';
import type { Collected } from '../../orphans/collect.ts';
import { stepsOf } from '../../orphans/delete/steps.ts';
import type { Finding } from '../../orphans/findings.ts';

/** Six calls. The tags of 2,000 Services are then all read again within three hours. */
const READ_AGAIN = 120;

const isSettled = (finding: Finding): boolean =>
  finding.decision.verdict === 'in-use' && stepsOf(finding).length === 0;

export class SettledTags {
  /** By ARN, oldest reading first. */
  readonly #tags = new Map<string, Tags>();

  /** Nothing is judged to be an orphan, or written to, on tags that were not read for this sweep. */
  async collect(read: (known: ReadonlyMap<string, Tags>) => Promise<Collected>): Promise<Collected> {
    const tags = this.#tags;
    const forget = (arns: string[]): number => arns.filter((arn) => tags.delete(arn)).length;
    forget([...tags.keys()].slice(0, READ_AGAIN));
    let collected = await read(new Map(tags));
    const unsettled = (): string[] =>
      collected.findings.flatMap((each) => (isSettled(each) ? [] : each.resources.map(({ id }) => id)));
    if (forget(unsettled()) > 0) collected = await read(new Map(tags));
    if (forget(unsettled()) > 0) collected = await read(new Map());

    const settled = collected.findings.filter(isSettled).flatMap(({ resources }) => resources);
    forget(
      difference(
        [...tags.keys()],
        settled.map(({ id }) => id),
      ),
    );
    for (const each of settled) if (each.id.startsWith('arn:')) tags.set(each.id, each.tags);
    return collected;
  }

  /** Drift may only mean that a Service's tags have changed since they were read. */
  forgetOwners(services: (string | undefined)[]): void {
    const names = new Set(services);
    for (const [arn, tags] of this.#tags) if (names.has(tags[TAG.service] ?? '')) this.#tags.delete(arn);
  }
}
