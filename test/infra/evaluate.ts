// What CloudFormation makes of a template's parameters and conditions, before it makes anything.
import { mapValues, omitBy, sortBy } from 'es-toolkit';

export function evaluate(template: any, given: Record<string, string>): any {
  const parameters = mapValues<any, string, unknown>(template.Parameters, ({ Type, Default }, name) => {
    const text = given[name] ?? Default;
    return Type === 'CommaDelimitedList' ? text.split(',') : text;
  });
  const holds = (name: string): boolean => resolve(template.Conditions[name]);
  const FUNCTIONS: Record<string, (argument: any) => unknown> = {
    Ref: (name) => (name === 'AWS::NoValue' ? undefined : (parameters[name] ?? `\${${name}}`)),
    'Fn::GetAtt': (path) => `\${${path.join('.')}}`,
    'Fn::And': (terms) => terms.every(resolve),
    'Fn::Not': ([term]) => !resolve(term),
    'Fn::Equals': ([a, b]) => resolve(a) === resolve(b),
    'Fn::EachMemberEquals': ([list, item]) => resolve(list).every((each: string) => each === item),
    'Fn::If': ([name, yes, no]) => resolve(holds(name) ? yes : no),
    'Fn::Join': ([separator, parts]) => resolve(parts).join(separator),
    'Fn::Split': ([separator, text]) => resolve(text).split(separator),
  };
  function resolve(value: any): any {
    if (Array.isArray(value)) return value.map(resolve).filter((each) => each !== undefined);
    if (typeof value !== 'object') return value;
    const [key = '', ...others] = Object.keys(value);
    if (others.length === 0 && key === 'Condition' && typeof value[key] === 'string') {
      return holds(value[key]);
    }
    if (others.length === 0 && FUNCTIONS[key]) return FUNCTIONS[key](value[key]);
    return omitBy(mapValues(value, resolve), (each) => each === undefined);
  }
  const existing = (section: object) =>
    resolve(omitBy(section, ({ Condition }: any) => Condition && !holds(Condition)));
  const broken = Object.values<any>(resolve(template.Rules)).flatMap(({ RuleCondition, Assertions }) =>
    Assertions.flatMap(({ Assert, AssertDescription }: any) =>
      RuleCondition && !Assert ? AssertDescription : [],
    ),
  );
  return { Resources: existing(template.Resources), Outputs: existing(template.Outputs), broken };
}

/** With JSON text decoded, and lists sorted. Outside JSON text, CloudFormation takes a number as text too. */
export function comparable(value: any, inJson = false): any {
  if (typeof value === 'string' && value.startsWith('{"')) return comparable(JSON.parse(value), true);
  if (Array.isArray(value)) {
    return sortBy(
      value.map((each) => [comparable(each, inJson)]),
      [JSON.stringify],
    ).map(([each]) => each);
  }
  if (typeof value !== 'object') return inJson ? value : String(value);
  return Object.fromEntries(
    Object.keys(value)
      .sort()
      .map((key) => [key, comparable(value[key], inJson)]),
  );
}
