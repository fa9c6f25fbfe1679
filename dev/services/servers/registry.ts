import { appendFile, cp, writeFile } from 'node:fs/promises'
import { join } from 'node:path'
import { cached } from '../cache.ts'
import { java, quickStart } from '../java.ts'
import { jars, maven } from '../maven.ts'
import { answers, freePort, loopback } from '../ports.ts'
import { scratch } from '../scratch.ts'
import { defineServer } from '../server.ts'

export interface RegistryAddress {
  /** Confluent's API, as `schema.registry.url` takes it. */
  confluentUrl: string
  /** Apicurio's own API, as `apicurio.registry.url` takes it. */
  apicurioUrl: string
}

/** Apicurio's converters, as a plugin for Java Connect, which finds them only with `plugin.discovery=hybrid_warn`. */
export function apicurioConverters(): Promise<string> {
  return jars('apicurio-converters', [
    {
      id: 'io.apicurio:apicurio-registry-utils-converter:2.6.13.Final',
      exclude: ['com.github.everit-org.json-schema:*', 'io.confluent:*', 'org.apache.kafka:*'],
    },
  ])
}

const registryVersion = '2.1.5.Final'
const quarkusVersion = '2.2.3.Final'

const pom = `<project>
  <modelVersion>4.0.0</modelVersion>
  <groupId>penstock</groupId><artifactId>registry</artifactId><version>1</version>
  <dependencyManagement><dependencies><dependency>
    <groupId>io.quarkus</groupId><artifactId>quarkus-bom</artifactId><version>${quarkusVersion}</version>
    <type>pom</type><scope>import</scope>
  </dependency></dependencies></dependencyManagement>
  <dependencies>
    <dependency>
      <groupId>io.apicurio</groupId><artifactId>apicurio-registry-app</artifactId><version>${registryVersion}</version>
      <exclusions>
        <exclusion><groupId>com.github.everit-org.json-schema</groupId><artifactId>*</artifactId></exclusion>
        <exclusion><groupId>io.confluent</groupId><artifactId>*</artifactId></exclusion>
      </exclusions>
    </dependency>
    <dependency>
      <groupId>com.github.erosb</groupId><artifactId>everit-json-schema</artifactId><version>1.14.1</version>
    </dependency>
  </dependencies>
  <build><plugins><plugin>
    <groupId>io.quarkus</groupId><artifactId>quarkus-maven-plugin</artifactId><version>${quarkusVersion}</version>
    <executions><execution><goals><goal>build</goal></goals></execution></executions>
  </plugin></plugins></build>
</project>`

/** Apicurio publishes no runnable jar to Maven's repository, so one is assembled from its parts. */
function assemble(): Promise<string> {
  return cached('registry', pom, async (folder) => {
    const project = scratch('maven')
    const resources = join(project.path, 'src/main/resources')
    await writeFile(join(project.path, 'pom.xml'), pom)
    await maven('Downloading the schema registry', project.path, [
      'dependency:unpack',
      `-Dartifact=io.apicurio:apicurio-registry-app:${registryVersion}`,
      '-Dmdep.unpack.includes=application.properties',
      `-DoutputDirectory=${resources}`,
    ])
    await appendFile(
      join(resources, 'application.properties'),
      '\nquarkus.index-dependency.app.group-id=io.apicurio\nquarkus.index-dependency.app.artifact-id=apicurio-registry-app\n',
    )
    await maven('Assembling the schema registry', project.path, [
      'package',
      '-DskipTests',
      '-Dquarkus.package.type=fast-jar',
    ])
    await cp(join(project.path, 'target/quarkus-app'), folder, { recursive: true })
    await project.remove()
  })
}

/** Apicurio Registry. It keeps schemas in memory, so a restart forgets them. */
export default defineServer({
  async start(site): Promise<RegistryAddress> {
    const [program, folder, port] = [await java(), await assemble(), await freePort()]
    const apis = `http://${loopback}:${port}/apis`
    const address = [`-Dquarkus.http.host=${loopback}`, `-Dquarkus.http.port=${port}`]
    await site.launch({
      name: 'registry',
      program,
      args: ['-Xmx256m', ...quickStart, ...address, '-jar', join(folder, 'quarkus-run.jar')],
      ready: () => answers(`${apis}/ccompat/v6/subjects`),
    })
    return { confluentUrl: `${apis}/ccompat/v6`, apicurioUrl: `${apis}/registry/v2` }
  },
})
