import { upperFirst } from 'es-toolkit';
import type { Setting } from '../../shared/core/setting-types.ts';
import { RESERVED_TAG, TAG_CHARACTER } from '../../shared/core/user-tags.ts';
import { PROPS } from '../props.ts';
import { descriptionOf, type InputName, inputsOf, MAX_TAGS_LENGTH, type Mode } from './inputs.ts';
import type { When } from './values.ts';

export const parameterName = (input: string): string => upperFirst(input);

const PORT = '([1-9]\\d{0,3}|[1-5]\\d{4}|6[0-4]\\d{3}|65[0-4]\\d\\d|655[0-2]\\d|6553[0-5])';
const TAG = ` *"(?!(?i:${RESERVED_TAG.replaceAll('$', '"')}))${TAG_CHARACTER}{1,128}" *: *"${TAG_CHARACTER}{0,256}" *`;

/** The values go into JSON as they are, so each pattern admits only what is valid there. */
function parameterOf(name: InputName, input: Setting): object {
  const { kind, default: fallback, pattern, choices, min, max, rule, required } = input;
  const constrained = (AllowedPattern: string, what = rule): object => ({
    AllowedPattern,
    ConstraintDescription: `must be ${what}`,
  });
  const base = {
    Type: 'String',
    Description: descriptionOf(name),
    ...(!required && { Default: `${(fallback as string | undefined) ?? ''}` }),
  };
  switch (kind) {
    case 'flag':
      return { ...base, AllowedValues: ['true', 'false'] };
    case 'list':
      return { ...base, Type: 'CommaDelimitedList', ...constrained(`(${pattern})?`) };
    case 'ports':
      return {
        ...base,
        Default: (fallback as number[]).join('-'),
        ...constrained(`${PORT}-${PORT}`, 'two ports such as 30000-32767'),
      };
    case 'tags': {
      const what =
        'JSON such as {"team":"edge"}, with no key that is reserved for AWS, berth or another controller';
      return {
        ...base,
        Default: '{}',
        MaxLength: MAX_TAGS_LENGTH,
        ...constrained(`\\{(${TAG}(,${TAG})*)?\\}`, what),
      };
    }
    case 'number':
    case 'text':
      if (choices) return { ...base, AllowedValues: choices.map(String) };
      if (max) return { ...base, Type: 'Number', MinValue: min, MaxValue: max };
      return { ...base, ...constrained(required || fallback !== undefined ? `${pattern}` : `(${pattern})?`) };
  }
}

export function parametersOf(mode: Mode): Record<string, object> {
  const inputs = inputsOf(mode).map(([name, input]) => [parameterName(name), parameterOf(name, input)]);
  return {
    CodeBucket: {
      Type: 'String',
      Description: "An S3 bucket in the stack's region that holds the files of the folder code.",
      AllowedPattern: '[a-z0-9][a-z0-9.-]{1,61}[a-z0-9]',
      ConstraintDescription: "must be a bucket's name, without s3://",
    },
    CodePrefix: {
      Type: 'String',
      Description: 'What precedes their names in the bucket.',
      Default: 'berth/',
    },
    ...(Object.fromEntries(inputs) as Record<string, object>),
  };
}

export function conditionName(when: When): string {
  return when.map(({ input, is }) => `${is ? 'With' : 'Without'}${parameterName(input)}`).join('And');
}

/** True if an input is given, or a flag is true. */
export function conditionOf(name: InputName, { kind }: Setting): object {
  const value = { Ref: parameterName(name) };
  if (kind === 'flag') return { 'Fn::Equals': [value, 'true'] };
  return { 'Fn::Not': [{ 'Fn::Equals': [kind === 'list' ? { 'Fn::Join': ['', value] } : value, ''] }] };
}

/** CloudFormation checks these before it makes anything. */
export function rulesOf(mode: Mode): Record<string, object> {
  const isEmpty = (name: InputName): object => ({
    [PROPS[name].kind === 'list' ? 'Fn::EachMemberEquals' : 'Fn::Equals']: [{ Ref: parameterName(name) }, ''],
  });
  const rules = inputsOf(mode).flatMap(([name, { needs }]) => {
    if (!needs) return [];
    const assertion = {
      Assert: { 'Fn::Not': [isEmpty(needs as InputName)] },
      AssertDescription: `${parameterName(name)} needs ${parameterName(needs)}`,
    };
    return [
      [
        `${parameterName(name)}Needs`,
        { RuleCondition: { 'Fn::Not': [isEmpty(name)] }, Assertions: [assertion] },
      ],
    ];
  });
  return Object.fromEntries(rules) as Record<string, object>;
}
