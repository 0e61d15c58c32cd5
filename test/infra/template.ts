import type { Template } from './synthesize.ts';

/**
 * The properties of each resource of a type, for reading in a test. A reference becomes the name of
 * what it refers to, or its logical id if it has no name.
 */
export function resources(template: Template, type: string): any[] {
  return Object.values(template.Resources)
    .filter(({ Type }) => Type === type)
    .map(({ Properties }) => resolve(template, Properties));
}

export function resolve(template: Template, value: any): any {
  if (typeof value !== 'object' || value === null) return value;
  if (Array.isArray(value)) return value.map((item) => resolve(template, item));
  if (value['Fn::Join']) return resolve(template, value['Fn::Join'][1]).join(value['Fn::Join'][0]);

  const id = value.Ref ?? value['Fn::GetAtt']?.[0];
  if (!id) {
    return Object.fromEntries(Object.entries(value).map(([key, item]) => [key, resolve(template, item)]));
  }
  const { Type, Properties } = template.Resources[id] ?? {};
  if (Type === 'AWS::Lambda::Function') return Properties.FunctionName;
  return Properties?.QueueName ?? Properties?.LogGroupName ?? Properties?.Name ?? id;
}

export function functionOf(template: Template, name: string) {
  return resources(template, 'AWS::Lambda::Function').find((fn) => fn.FunctionName.endsWith(`-${name}`));
}

/** Every statement on a function's role, with `Action` and `Resource` always lists. */
export function statementsOf(template: Template, name: string): any[] {
  const { Role } = functionOf(template, name);
  return resources(template, 'AWS::IAM::Policy')
    .filter(({ Roles }) => Roles.includes(Role))
    .flatMap(({ PolicyDocument }) => PolicyDocument.Statement)
    .map((each) => ({ ...each, Action: [each.Action].flat(), Resource: [each.Resource].flat() }));
}
