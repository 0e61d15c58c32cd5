import { declareValuePlugin, PluginKind } from '@stryker-mutator/api/plugin';

const shouldIgnore = ({ node }) =>
  node.type === 'ArrayExpression' && node.elements.length === 0
    ? 'Stryker would put a string in this empty list, which the type check refuses or nothing matches.'
    : undefined;

export const strykerPlugins = [declareValuePlugin(PluginKind.Ignore, 'empty-lists', { shouldIgnore })];
