import { Failure } from '../model/failure.ts';
import { sameOwner } from '../model/ownership.ts';
import { describeRef, type Ref } from '../model/steps.ts';
import type { Tags } from '../model/tags.ts';
import { retry, UNTIL_VISIBLE } from '../retry.ts';
import type { Aws } from './call.ts';
import { readTags } from './tags.ts';

export function nameTaken(ref: Ref): Failure {
  return new Failure(
    'blocked',
    `The name of ${describeRef(ref)} is taken by one whose tags do not say that it is this Service's. ` +
      'berth leaves it alone: delete it, or choose another name.',
  );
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
    if (!id) throw new Failure('waiting', `${describeRef(ref)} does not exist yet`);
    return id;
  }

  async #confirm(): Promise<void> {
    await retry(this.#aws, { 'not-visible': UNTIL_VISIBLE['not-visible'] }, async () => {
      const found = await readTags(
        this.#aws,
        this.#unconfirmed.map(({ arn }) => arn),
      );
      for (const { ref, arn, tags } of this.#unconfirmed) {
        const actual = found.get(arn) ?? {};
        if (Object.keys(actual).length === 0) {
          throw new Failure('not-visible', `${describeRef(ref)} has no tags yet`);
        }
        if (!sameOwner(actual, tags)) throw nameTaken(ref);
        this.add(ref, arn);
      }
    });
    this.#unconfirmed = [];
  }
}
