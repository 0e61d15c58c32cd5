// One synthesis of the stack, with stand-ins for the inputs, and those turned into references.
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { App } from 'aws-cdk-lib';
import { isEqual } from 'es-toolkit';
import * as shared from '../../shared/core/settings.ts';
import { configure } from '../configuration.ts';
import { type BerthProps, STACK_SETTINGS } from '../props.ts';
import { BerthStack } from '../stack.ts';
import { type InputName, inputsOf, type Mode } from './inputs.ts';
import { Choice, Encoded, type Fields, isFields, NAME, refer, SETTINGS, type Value } from './values.ts';

export interface Synthesized {
  Resources: Record<string, { Type: string; Properties?: Fields; DependsOn?: string[]; Metadata: Fields }>;
  Outputs: Record<string, { Value: Value }>;
}

const NAME_STAND_IN = STACK_SETTINGS.name.standIn;

/** What `SETTINGS` stands for. A setting that is no input, or is not given, gets its default in the functions. */
export function settingsOf(mode: Mode): Fields {
  const entries = inputsOf(mode)
    .filter(([name]) => name in shared.SETTINGS)
    .map(([name, { required, default: fallback }]): [string, Value] => {
      const isOptional = !required && fallback === undefined;
      return [name, isOptional ? new Choice(name, refer(name), undefined) : refer(name)];
    });
  return { mode, ...Object.fromEntries(entries) };
}

/** `turned` are the inputs that shape the stack and are not at their defaults. */
function propsFor(mode: Mode, turned: InputName[]): BerthProps {
  const entries = inputsOf(mode).flatMap(([name, { shapes, standIn, default: fallback }]) => {
    if (shapes) return turned.includes(name) ? [[name, standIn ?? !fallback]] : [];
    return standIn ? [[name, standIn]] : [];
  });
  return { ...Object.fromEntries(entries), mode } as BerthProps;
}

export function templateOf(props: BerthProps): Synthesized {
  const outdir = mkdtempSync(join(tmpdir(), 'berth-export-'));
  try {
    const context = {
      'aws:cdk:disable-asset-staging': true,
      'aws:cdk:enable-path-metadata': true,
      // By its own generous guess, CDK would split a policy in some combinations. A test checks the real size.
      '@aws-cdk/aws-iam.arnSizeEstimate': 20,
    };
    const app = new App({
      outdir,
      context,
      analyticsReporting: false,
      treeMetadata: false,
      stackTraces: false,
      builtinCloudFormationValidation: false,
    });
    const { artifactId } = new BerthStack(app, props);
    return app.synth().getStackArtifact(artifactId).template as Synthesized;
  } finally {
    rmSync(outdir, { recursive: true, force: true });
  }
}

type Intrinsic = { Ref?: string; 'Fn::GetAtt'?: string[]; 'Fn::Join'?: [string, string[]] };

/** A reviver for `JSON.parse`, which turns CloudFormation's functions into references in text. */
function flatten(_key: string, value: Value): Value {
  const { Ref, 'Fn::GetAtt': attribute, 'Fn::Join': joined } = (value ?? {}) as Intrinsic;
  const name = Ref ?? attribute?.join('.');
  return name ? refer(name) : joined ? joined[1].join(joined[0]) : value;
}

/** Turns each stand-in into a reference, and text that holds JSON into that JSON. */
function withReferences(template: Value, props: BerthProps, mode: Mode): Value {
  const settings: unknown = JSON.parse(JSON.stringify(configure(props).settings));
  const inputs = inputsOf(mode).filter(([name, { standIn }]) => standIn && name !== 'name');
  const inText = (text: string): string => {
    let result = text.replaceAll(NAME_STAND_IN, refer(NAME));
    for (const [name, { standIn, choices }] of inputs) {
      if (typeof standIn === 'string' && !choices) result = result.replaceAll(standIn, refer(name));
    }
    return result;
  };
  const visit = (value: Value): Value => {
    if (isEqual(value, settings)) return refer(SETTINGS);
    // The construct writes the log level in capitals, and the logger takes either.
    const folded = typeof value === 'string' ? value.toLowerCase() : value;
    const whole = inputs.find(([, { standIn }]) => isEqual(standIn, folded));
    if (whole) return refer(whole[0]);
    if (typeof value === 'string') {
      return value.startsWith('{"') ? new Encoded(visit(JSON.parse(value) as Value)) : inText(value);
    }
    if (Array.isArray(value)) return value.map(visit);
    return isFields(value)
      ? Object.fromEntries(Object.entries(value).map(([key, each]) => [inText(key), visit(each)]))
      : value;
  };
  return visit(template);
}

export function synthesize(mode: Mode, turned: InputName[]): Synthesized {
  const props = propsFor(mode, turned);
  // CDK puts the stack's name, without its hyphen, into some logical ids.
  const text = JSON.stringify(templateOf(props)).replaceAll(NAME_STAND_IN.replace('-', ''), '');
  return withReferences(JSON.parse(text, flatten) as Value, props, mode) as unknown as Synthesized;
}
