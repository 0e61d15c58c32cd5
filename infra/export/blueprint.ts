// The construct decides with `if`, and a template must decide when it is deployed. So the stack is synthesized
// once with each input that shapes it turned away from its default, and whatever differs becomes a choice.
import { compact, isEqual, mapValues, memoize, uniq, uniqWith } from 'es-toolkit';
import { PROPS } from '../props.ts';
import { type InputName, inputsOf, type Mode } from './inputs.ts';
import { synthesize, type Synthesized } from './synthesize.ts';
import {
  type Blueprint,
  casesOf,
  Choice,
  Encoded,
  type Fields,
  isFields,
  NAME,
  refer,
  type Resource,
  type Value,
  type When,
} from './values.ts';

/** The value of a part whose resource does not exist in some variant. */
const MOOT = Symbol('moot');

type Part = (template: Synthesized) => Value | typeof MOOT;

class Variants {
  readonly #mode: Mode;
  readonly #switches: InputName[];
  readonly #cached = memoize((turned: string) =>
    synthesize(this.#mode, compact(turned.split(',')) as InputName[]),
  );

  constructor(mode: Mode) {
    this.#mode = mode;
    this.#switches = inputsOf(mode).flatMap(([name, { shapes }]) => (shapes ? name : []));
  }

  #with(turned: InputName[]): Synthesized {
    return this.#cached(this.#switches.filter((each) => turned.includes(each)).join());
  }

  /** The inputs that must be turned before the input `name` has an effect. */
  #before(name: InputName): InputName[] {
    const parent = PROPS[name].shapes?.with as InputName | undefined;
    return parent ? [...this.#before(parent), parent] : [];
  }

  /** Every value that a part takes, with no input turned and with each. */
  all(part: Part): Value[] {
    const turnings = [[], ...this.#switches.map((name) => [...this.#before(name), name])];
    return turnings.map((turned) => part(this.#with(turned))).filter((value) => value !== MOOT);
  }

  /** A choice among all the combinations of the inputs that a part depends on. */
  choose(part: Part): Value {
    const relevant = this.#switches.flatMap((name) => {
      const before = this.#before(name);
      return isEqual(part(this.#with(before)), part(this.#with([...before, name]))) ? [] : [...before, name];
    });
    const decide = ([name, ...rest]: InputName[], turned: InputName[]): ReturnType<Part> => {
      if (!name) return part(this.#with(turned));
      const usual = decide(rest, turned);
      if (!this.#before(name).every((each) => turned.includes(each))) return usual;
      const other = decide(rest, [...turned, name]);
      if (other === MOOT || isEqual(usual, other)) return usual;
      if (usual === MOOT) return other;
      return PROPS[name].default === true ? new Choice(name, usual, other) : new Choice(name, other, usual);
    };
    const value = decide(uniq(relevant), []);
    return value === MOOT ? undefined : value;
  }

  /** Puts each choice as deep inside the part as it can go. A list counts as a set. */
  merge(part: Part): Value {
    const values = this.all(part);
    const within =
      <T extends Value>(pick: (whole: T) => Value): Part =>
      (template) => {
        const whole = part(template);
        return whole === MOOT ? MOOT : pick(whole as T);
      };
    if (values.every((each) => isEqual(each, values[0]))) return values[0];
    if (values.every((each) => each instanceof Encoded)) {
      return new Encoded(this.merge(within<Encoded>(({ value }) => value)));
    }
    if (values.every(isFields)) {
      const all = Object.assign({}, ...values) as Fields;
      return mapValues(all, (_, key) => this.merge(within<Fields>((fields) => fields[key])));
    }
    if (!values.every((each) => Array.isArray(each))) return this.choose(part);
    return uniqWith(values.flat(), isEqual).map((item) =>
      this.choose(within<Value[]>((items) => items.find((each) => isEqual(each, item)))),
    );
  }

  /** The inputs under which a resource or an output exists. */
  when(exists: (template: Synthesized) => unknown): When {
    const [only, ...others] = casesOf(this.choose((template) => (exists(template) ? true : undefined)));
    if (only && others.length === 0) return only.when;
    throw new Error('The export cannot express a resource that exists in several cases.');
  }

  /** Calls `describe` for each key that the section has in any variant. */
  each<T>(section: keyof Synthesized, describe: (key: string) => T): Record<string, T> {
    const keys = this.all((template) => Object.keys(template[section])).flat() as string[];
    return Object.fromEntries(uniq(keys).map((key) => [key, describe(key)]));
  }
}

function resourceOf(variants: Variants, id: string): Resource {
  const part =
    (pick: (resource: Synthesized['Resources'][string]) => Value): Part =>
    ({ Resources }) =>
      Resources[id] ? pick(Resources[id]) : MOOT;
  const type = variants.merge(part(({ Type }) => Type)) as string;
  const path = variants.all(part(({ Metadata }) => Metadata['aws:cdk:path']))[0] as string;
  const properties = variants.merge(part(({ Properties = {} }) => Properties)) as Fields;
  // The permission for a schedule's first run knows a rule by the start of its name.
  if (type === 'AWS::Events::Rule') properties.Name = `${refer(NAME)}-${id.slice(-8)}`;
  return {
    type,
    path: path.replace(/^.*?\/Berth\//, '').replace(/\/Resource$/, ''),
    properties,
    dependsOn: uniq(variants.all(part(({ DependsOn = [] }) => DependsOn)).flat() as string[]),
    when: variants.when(({ Resources }) => Resources[id]),
  };
}

export function blueprintOf(mode: Mode): Blueprint {
  const variants = new Variants(mode);
  const outputs = variants.each('Outputs', (key) => ({
    value: variants.merge(({ Outputs }) => Outputs[key]?.Value ?? MOOT),
    when: variants.when(({ Outputs }) => Outputs[key]),
  }));
  return { resources: variants.each('Resources', (id) => resourceOf(variants, id)), outputs };
}

/** `watch`, `route`, `reconcile` or `sweep`. */
export function functionIn({ path }: Resource): string {
  return path.split('/')[0] ?? '';
}
