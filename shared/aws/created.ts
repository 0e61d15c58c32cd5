import { Failure } from '../core/failure.ts';
import { retry, UNTIL_VISIBLE } from '../core/retry.ts';
import { describeRef } from '../model/describe.ts';
import { nameTaken } from '../model/diagnostic.ts';
import { sameOwner } from '../model/owner-tags.ts';
import type { Ref } from '../model/steps.ts';
import type { Tags } from '../model/tags.ts';
import type { Aws } from './call.ts';
import { readTags } from './tags.ts';

export function nameTakenFailure(ref: Ref): Failure {
  return new Failure('blocked', nameTaken(ref).message);
}

/**
 * What one plan has created so far. An ELB create also succeeds for somebody else's resource of that
 * name, so nothing is used until its tags have been read back (safety rule 1). One call reads them all.
 */
export class Created {
  readonly #aws: Aws;
  readonly #ids = new Map<string, string>();
  #unconfirmed: { ref: Ref; arn: string; tags: Tags }[] = [];

  constructor(aws: Aws) {
    this.#aws = aws;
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
      const found = await readTags(this.#aws, arns);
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
