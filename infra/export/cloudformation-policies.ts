import { groupBy, mapValues } from 'es-toolkit';
import { conditionName } from './cloudformation-parameters.ts';
import {
  type Blueprint,
  casesOf,
  Encoded,
  type Fields,
  isFields,
  type Resource,
  type Value,
} from './values.ts';

function hasVariableKey(value: Value): boolean {
  if (Array.isArray(value)) return value.some(hasVariableKey);
  return (
    isFields(value) && Object.entries(value).some(([key, each]) => key.includes('${') || hasVariableKey(each))
  );
}

function split(id: string, policy: Resource): [string, Resource][] {
  if (policy.type !== 'AWS::IAM::Policy') return [[id, policy]];
  const whole = policy.properties.PolicyDocument as Fields;
  const cases = groupBy((whole.Statement as Value[]).flatMap(casesOf), ({ when }) => conditionName(when));
  return Object.entries(cases).map(([condition, statements]) => {
    const document = { ...whole, Statement: statements.map(({ value }) => value) };
    // CloudFormation takes no function in a key, but it takes a whole document as text.
    const PolicyDocument = hasVariableKey(document) ? new Encoded(document) : document;
    const properties = { ...policy.properties, PolicyName: id + condition, PolicyDocument };
    const when = [...policy.when, ...(statements[0]?.when ?? [])];
    return [id + condition, { ...policy, properties, when }];
  });
}

/** Gives the statements that a parameter turns on a policy of their own, which shows a reader what that grants. */
export function withPolicyPerCondition(blueprint: Blueprint): Blueprint {
  const parts = mapValues(blueprint.resources, (resource, id) => split(id, resource));
  const resources = mapValues(Object.fromEntries(Object.values(parts).flat()), (resource) => ({
    ...resource,
    dependsOn: resource.dependsOn.flatMap((id) => parts[id]?.map(([part]) => part) ?? []),
  }));
  return { ...blueprint, resources };
}
