import { mkdir, realpath, writeFile } from 'node:fs/promises'
import { dirname, join } from 'node:path'
import { cached } from './cache.ts'
import { java, quickStart } from './java.ts'
import { step } from './progress.ts'
import { run } from './run.ts'
import { scratch } from './scratch.ts'
import { tool } from './tools.ts'

/** `group:artifact:version`, alone or with the `group:artifact` patterns to leave out of its dependencies. */
export type Artifact = string | { id: string; exclude: readonly string[] }

/** A cached folder with the jars of these artifacts and of all that they need at run time. */
export function jars(name: string, artifacts: readonly Artifact[]): Promise<string> {
  return cached(name, artifacts, async (folder) => {
    const project = scratch('maven')
    await mkdir(folder)
    await writeFile(join(project.path, 'pom.xml'), pom(artifacts))
    await maven(`Downloading ${name}`, project.path, [
      'dependency:copy-dependencies',
      '-DincludeScope=runtime',
      `-DoutputDirectory=${folder}`,
    ])
    await project.remove()
  })
}

/** Runs Maven on the project in a folder, showing progress under `title`. */
export async function maven(title: string, project: string, args: readonly string[]): Promise<void> {
  const options = [...quickStart, process.env.MAVEN_OPTS ?? ''].join(' ')
  const env = { ...process.env, JAVA_HOME: dirname(dirname(await realpath(await java()))), MAVEN_OPTS: options }
  const mvn = await tool({ program: 'mvn', conda: ['maven'], apt: ['maven'] })
  // A local repository is not safe for two writers. With one each, the downloads can run side by side.
  const repository = `-Dmaven.repo.local=${join(project, 'repository')}`
  await step(title, (report) => {
    let files = 0
    const onLine = (line: string): void => {
      if (line.includes('Downloaded from')) report(`${++files} files`)
    }
    return run(mvn, ['-B', repository, ...args], { cwd: project, env, onLine })
  })
}

function pom(artifacts: readonly Artifact[]): string {
  const dependencies = artifacts.map((artifact) => {
    const { id, exclude } = typeof artifact === 'string' ? { id: artifact, exclude: [] } : artifact
    const exclusions = exclude.map((pattern) => `<exclusion>${coordinates(pattern)}</exclusion>`).join('')
    return `<dependency>${coordinates(id)}<exclusions>${exclusions}</exclusions></dependency>`
  })
  return `<project><modelVersion>4.0.0</modelVersion>${coordinates('penstock:jars:1')}
<dependencies>${dependencies.join('\n')}</dependencies></project>`
}

function coordinates(id: string): string {
  const parts = id.split(':')
  return ['groupId', 'artifactId', 'version']
    .slice(0, parts.length)
    .map((tag, index) => `<${tag}>${parts[index] ?? ''}</${tag}>`)
    .join('')
}
