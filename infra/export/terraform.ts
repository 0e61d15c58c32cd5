// A blueprint as a Terraform module.
import { snakeCase, uniq } from 'es-toolkit';
import { OUTPUT } from '../../shared/core/stack-names.ts';
import { version } from '../../shared/core/version.ts';
import { Block, type Body, Hcl, raw } from './hcl.ts';
import { PROPS } from '../props.ts';
import type { Mode } from './inputs.ts';
import { settingsOf } from './synthesize.ts';
import { TRANSLATIONS } from './terraform-resources.ts';
import { given, variable, variablesOf } from './terraform-variables.ts';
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

class Module {
  readonly #resources: Blueprint['resources'];
  readonly hcl = new Hcl({ given, reference: (name) => this.#reference(name) });

  constructor({ resources }: Blueprint) {
    this.#resources = resources;
  }

  #resource(id: string): Resource {
    const resource = this.#resources[id];
    if (!resource) throw new Error(`The template refers to ${id}, which the export does not know.`);
    return resource;
  }

  #address(resource: Resource): string {
    return `${translationOf(resource).type}.${labelOf(resource)}`;
  }

  #attribute(resource: Resource, name: string): string {
    return resource.when.length > 0
      ? `one(${this.#address(resource)}[*].${name})`
      : `${this.#address(resource)}.${name}`;
  }

  #reference(name: string): string {
    if (PSEUDO[name]) return PSEUDO[name];
    if (name in PROPS) return variable(name);
    const [id = '', attribute = 'Ref'] = name.split('.');
    const resource = this.#resource(id);
    const expression = this.#attribute(
      resource,
      translationOf(resource).attributes[attribute] ?? snakeCase(attribute),
    );
    // CloudFormation's ARN of a log group covers its streams, and the provider's does not.
    return resource.type === 'AWS::Logs::LogGroup' && attribute === 'Arn'
      ? `"\${${expression}}:*"`
      : expression;
  }

  #others(resource: Resource): [type: string, label: string, body: Body][] {
    const more =
      translationOf(resource).more?.(resource.properties, (name) => raw(this.#attribute(resource, name))) ??
      [];
    return more.map(([type, body], index) => [
      type,
      `${labelOf(resource)}${index > 0 ? `_${index + 1}` : ''}`,
      body,
    ]);
  }

  blocks(resource: Resource): Block[] {
    const translation = translationOf(resource);
    const count = resource.when.length > 0 ? raw(`${conditionOf(resource.when)} ? 1 : 0`) : undefined;
    const needed = resource.dependsOn
      .map((id) => this.#resource(id))
      .flatMap((each) => [
        this.#address(each),
        ...this.#others(each).map(([type, label]) => `${type}.${label}`),
      ]);
    const depends_on = needed.length > 0 ? uniq(needed).sort().map(raw) : undefined;
    return [
      new Block(`resource "${translation.type}" "${labelOf(resource)}"`, {
        count,
        ...translation.body(resource.properties, resource),
        depends_on,
      }),
      ...this.#others(resource).map(
        ([type, label, body]) => new Block(`resource "${type}" "${label}"`, { count, ...body }),
      ),
    ];
  }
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
  const module = new Module(blueprint);
  const outputs = Object.entries(blueprint.outputs).map(([key, { value, when }]) => {
    const expression = module.hcl.expression(LISTS.includes(key) ? (value as string).split(',') : value);
    return new Block(`output "${snakeCase(key)}"`, {
      value: raw(when.length > 0 ? `${conditionOf(when)} ? ${expression} : null` : expression),
    });
  });
  const heading = `# berth ${version()}, as a ${mode}. Generated from its CDK construct: do not edit.`;
  const file = (blocks: Block[]): string =>
    `${[heading, ...blocks.map((each) => module.hcl.block(each))].join('\n\n')}\n`;
  return {
    'main.tf': file([
      ...preamble(mode),
      ...Object.values(blueprint.resources).flatMap((each) => module.blocks(each)),
    ]),
    'variables.tf': file(variablesOf(mode)),
    'outputs.tf': file(outputs),
    'versions.tf': file([VERSIONS]),
  };
}
