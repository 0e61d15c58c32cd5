import { once } from 'es-toolkit';
import { Failure } from '../core/failure.ts';
import { retry, UNTIL_VISIBLE } from '../core/retry.ts';
import { describeRef, nameTaken } from '../model/describe.ts';
import { sameOwner } from '../model/owner-tags.ts';
import type { Ref, Step } from '../model/steps.ts';
import type { Tags } from '../model/tags.ts';
import type { Aws } from './call.ts';
import { batched, type Lookup } from './lookups.ts';
import { readTags } from './tags.ts';

export function nameTakenFailure(ref: Ref): Failure {
  return new Failure('blocked', nameTaken(ref).message);
}

/** Long enough for the plans of one batch, which move in step, to come to the same point. */
const GATHER_MS = 400;

const gatherings = new WeakMap<Aws, { plans: number; read: Lookup<Tags> }>();

/** Reads new resources' tags, for all the plans that one invocation applies side by side. */
function joinGathering(aws: Aws): Lookup<Tags> {
  const batchScheduleFn = (dispatch: () => void): void =>
    gathering.plans > 1
      ? void aws.clock.sleep(GATHER_MS, aws.signal).then(dispatch)
      : queueMicrotask(dispatch);
  const gathering = gatherings.get(aws) ?? {
    plans: 0,
    read: batched((arns) => readTags(aws, arns), { cache: false, batchScheduleFn }),
  };
  gatherings.set(aws, gathering);
  gathering.plans++;
  return gathering.read;
}

/**
 * What one plan has created so far. An ELB create also succeeds for somebody else's resource of that
 * name, so nothing is used until its tags have been read back (safety rule 1). One call reads them all.
 */
export class Created {
  readonly #aws: Aws;
  readonly #readTags = once(() => joinGathering(this.#aws));
  readonly #ids = new Map<string, string>();
  #unconfirmed: { ref: Ref; arn: string; tags: Tags }[] = [];

  constructor(aws: Aws, steps: Step[]) {
    this.#aws = aws;
    if (steps.some(({ kind }) => kind === 'create-target-group')) this.#readTags();
  }

  add(ref: Ref, id: string): void {
    this.#ids.set(describeRef(ref), id);
  }

  addUnconfirmed(ref: Ref, arn: string, tags: Tags): void {
    this.#unconfirmed.push({ ref, arn, tags });
  }

  async id(ref: Ref): Promise<string> {
    if (ref.id) return ref.id;
    if (!this.#ids.has(describeRef(ref))) await this.#confirm();
    const id = this.#ids.get(describeRef(ref));
    if (!id) throw new Failure('conflict', `${describeRef(ref)} does not exist yet`);
    return id;
  }

  async #confirm(): Promise<void> {
    await retry(this.#aws, { 'not-visible': UNTIL_VISIBLE['not-visible'] }, async () => {
      const arns = this.#unconfirmed.map(({ arn }) => arn);
      const found = await this.#readTags()(arns);
      for (const { ref, arn, tags } of this.#unconfirmed) {
        const actual = found.get(arn) ?? {};
        if (Object.keys(actual).length === 0) {
          throw new Failure('not-visible', `${describeRef(ref)} has no tags yet`);
        }
        if (!sameOwner(actual, tags)) throw nameTakenFailure(ref);
        this.add(ref, arn);
      }
    });
    this.#unconfirmed = [];
  }
}
