// A blueprint as a Terraform module.
import { snakeCase, uniq } from 'es-toolkit';
import { OUTPUT } from '../../shared/core/stack-names.ts';
import { version } from '../../shared/core/version.ts';
import { Block, type Body, given, Hcl, raw, variable } from './hcl.ts';
import { PROPS } from '../props.ts';
import type { Mode } from './inputs.ts';
import { settingsOf } from './synthesize.ts';
import { translate, TRANSLATIONS } from './terraform-resources.ts';
import { variablesOf } from './terraform-variables.ts';
import { type Blueprint, NAME, type Resource, SETTINGS, type When } from './values.ts';

const PSEUDO: Record<string, string> = {
  'AWS::AccountId': 'local.account',
  'AWS::Partition': 'local.partition',
  'AWS::Region': 'local.region',
  'AWS::StackName': '""',
  [NAME]: 'local.name',
  [SETTINGS]: 'local.settings',
};

const LISTS: string[] = [OUTPUT.roleArns, OUTPUT.deadLetterQueues];

const conditionOf = (when: When): string => when.map(({ input, is }) => given(input, is)).join(' && ');

function translationOf({ type }: Resource): (typeof TRANSLATIONS)[string] {
  const translation = TRANSLATIONS[type];
  if (!translation) throw new Error(`Add ${type} to infra/export/terraform-resources.ts.`);
  return translation;
}

/** A resource's address is stored state: with another one, Terraform would replace it. */
function labelOf({ path }: Resource): string {
  return snakeCase(path.replace(/AllowEventRule\w*?Berth([a-z]+)Function\w*/, '$1'));
}

function attributeOf(resource: Resource, name: string): string {
  const address = `${translationOf(resource).type}.${labelOf(resource)}`;
  return resource.when.length > 0 ? `one(${address}[*].${name})` : `${address}.${name}`;
}

function resourceIn({ resources }: Blueprint, id: string): Resource {
  if (!resources[id]) throw new Error(`The template refers to ${id}, which the export does not know.`);
  return resources[id];
}

function referenceIn(blueprint: Blueprint, name: string): string {
  if (PSEUDO[name]) return PSEUDO[name];
  if (name in PROPS) return variable(name);
  const [id = '', attribute = 'Ref'] = name.split('.');
  const resource = resourceIn(blueprint, id);
  const { attributes = {} } = translationOf(resource);
  const expression = attributeOf(resource, attributes[attribute] ?? snakeCase(attribute));
  // CloudFormation's ARN of a log group covers its streams, and the provider's does not.
  const coversStreams = resource.type === 'AWS::Logs::LogGroup' && attribute === 'Arn';
  return coversStreams ? `"\${${expression}}:*"` : expression;
}

/** The Terraform resources that one of CloudFormation's becomes. The main resource comes first. */
function partsOf(resource: Resource): { type: string; label: string; body: Body }[] {
  const { type, body = translate, more } = translationOf(resource);
  const label = labelOf(resource);
  const others = more?.(resource.properties, (name) => raw(attributeOf(resource, name))) ?? [];
  return [
    { type, label, body: body(resource.properties, resource) },
    ...others.map((other, index) => ({ ...other, label: index > 0 ? `${label}_${index + 1}` : label })),
  ];
}

function blocksOf(blueprint: Blueprint, resource: Resource): Block[] {
  const count = resource.when.length > 0 ? raw(`${conditionOf(resource.when)} ? 1 : 0`) : undefined;
  const needed = resource.dependsOn.flatMap((id) => partsOf(resourceIn(blueprint, id)));
  const addresses = uniq(needed.map(({ type, label }) => `${type}.${label}`)).sort();
  return partsOf(resource).map(({ type, label, body }, index) => {
    const depends_on = index === 0 && needed.length > 0 ? addresses.map(raw) : undefined;
    return new Block(`resource "${type}" "${label}"`, { count, ...body, depends_on });
  });
}

function preamble(mode: Mode): Block[] {
  return [
    new Block('data "aws_caller_identity" "this"', {}),
    new Block('data "aws_partition" "this"', {}),
    new Block('data "aws_region" "this"', {}),
    new Block('locals', {
      account: raw('data.aws_caller_identity.this.account_id'),
      partition: raw('data.aws_partition.this.partition'),
      region: raw('data.aws_region.this.region'),
      name: raw('coalesce(var.name, "berth-${replace(var.cluster_name, ".", "-")}")'),
      settings: settingsOf(mode),
    }),
  ];
}

/** A variable's validation may cite another since 1.9, of Terraform and of OpenTofu. */
const VERSIONS = new Block('terraform', {
  required_version: '>= 1.9',
  providers: new Block('required_providers', { aws: { source: 'hashicorp/aws', version: '~> 6.0' } }),
});

/** The module's files, by name. */
export function terraformOf(blueprint: Blueprint, mode: Mode): Record<string, string> {
  const hcl = new Hcl((name) => referenceIn(blueprint, name));
  const outputs = Object.entries(blueprint.outputs).map(([key, { value, when }]) => {
    const expression = hcl.expression(LISTS.includes(key) ? (value as string).split(',') : value);
    return new Block(`output "${snakeCase(key)}"`, {
      value: raw(when.length > 0 ? `${conditionOf(when)} ? ${expression} : null` : expression),
    });
  });
  const heading = `# berth ${version()}, as a ${mode}. Generated from its CDK construct: do not edit.`;
  const file = (blocks: Block[]): string =>
    `${[heading, ...blocks.map((each) => hcl.block(each))].join('\n\n')}\n`;
  const resources = Object.values(blueprint.resources).flatMap((each) => blocksOf(blueprint, each));
  return {
    'main.tf': file([...preamble(mode), ...resources]),
    'variables.tf': file(variablesOf(mode)),
    'outputs.tf': file(outputs),
    'versions.tf': file([VERSIONS]),
  };
}
