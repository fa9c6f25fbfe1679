import { extname } from 'node:path'

/** The modules that hold the built-in plugins. They get this file's extension, so sources and build both work. */
export const builtinModuleUrls: readonly string[] = [
  '../converters/index',
  '../transforms/index',
  '../providers/index',
  '../connectors/postgres/index',
  '../connectors/search/index',
  '../connectors/hbase/index',
  '../connectors/topic-tree/index',
].map((path) => new URL(path + extname(import.meta.filename), import.meta.url).href)
