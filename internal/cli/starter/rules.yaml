# What `paddock init` knows of projects. rules.go describes the fields.
#
# An install must leave all that a build and the tests need, must succeed on code that does not compile, and must leave
# none of the project's own compiled files, which a tool that goes by times would take for those of a later commit.

# A directory just below the top may hold a project of its own, unless it has one of these names.
not_projects: '^(\..*|_.*|docs?|documentation|website|site|examples?|samples?|demos?|tests?|testdata|e2e|fixtures|fuzz|bench.*|vendor|node_modules|third[-_]party|contrib|scripts?|tools?|hack|ci|requirements)$'

# The first toolchain that a repository has gives the image. The others come from that image's distribution.
toolchains:
  - name: Java with Maven
    files: [pom.xml]
    image: maven:3-eclipse-temurin-{}
    feature: java
    version:
      from:
        - {file: pom.xml, match: '<(?:maven\.compiler\.(?:release|target|source)|java\.version|release|target)>\s*(?:1\.)?(\d+)\s*<', or_later: true}
      prefer: ["17", "21", "25"]
      default: "21"
    otherwise: {packages: [maven, default-jdk-headless]}
    steps:
      - first:
          - if: [{file: mvnw}]
            env: {MAVEN_CONFIG: ""} # the image's is a directory, which older wrappers pass on as an argument
            note: &surefire Builds with a filter that matches no test, since Maven fetches its test runner only then.
            run:
              - ./mvnw -B -q package -Dtest='*#none' -DfailIfNoTests=false -Dsurefire.failIfNoSpecifiedTests=false -Dmaven.compiler.failOnError=false
              - ./mvnw -B -q clean
          - note: *surefire
            run:
              - mvn -B -q package -Dtest='*#none' -DfailIfNoTests=false -Dsurefire.failIfNoSpecifiedTests=false -Dmaven.compiler.failOnError=false
              - mvn -B -q clean

  - name: Java with Gradle
    files: [settings.gradle.kts, settings.gradle, build.gradle.kts, build.gradle]
    image: gradle:jdk{}
    feature: java
    version:
      from:
        - {file: build.gradle*, match: '(?:JavaLanguageVersion\.of|jvmToolchain)\(\s*(\d+)\s*\)'}
        - {file: build.gradle*, match: '(?:source|target)Compatibility\s*=?\s*(?:JavaVersion\.VERSION_|["''])?(?:1[._])?(\d+)', or_later: true}
      prefer: ["17", "21", "25"]
      default: "21"
    otherwise: {packages: [default-jdk-headless]}
    steps:
      - note: Builds with a filter that matches no test, since Gradle fetches what tests need only then.
        run:
          - echo 'allprojects { tasks.withType(Test) { filter { includeTestsMatching "none"; failOnNoMatchingTests = false } }; tasks.withType(JavaCompile) { options.failOnError = false } }' >/tmp/no-tests.gradle
      - first:
          - if: [{file: gradlew}]
            run:
              - ./gradlew --no-daemon --project-cache-dir /tmp/gradle -I /tmp/no-tests.gradle assemble test
              - ./gradlew --no-daemon --project-cache-dir /tmp/gradle clean
          - run:
              - gradle --no-daemon --project-cache-dir /tmp/gradle -I /tmp/no-tests.gradle assemble test
              - gradle --no-daemon --project-cache-dir /tmp/gradle clean

  - name: Rust
    files: [Cargo.toml]
    image: rust:{}
    feature: rust
    version: # not rust-version, which the tests' dependencies seldom keep to
      from:
        - {file: rust-toolchain*, match: '(?m)^\s*(?:channel\s*=\s*["''])?(1\.\d+(?:\.\d+)?)\b'}
      default: "1"
      oldest: "1.72" # here and below, the first whose image has a Debian that still serves packages
    otherwise: {packages: [cargo]}
    steps:
      - first:
          - if: [{file: Cargo.lock}]
            run: [cargo fetch --locked]
          - env: {CARGO_NET_OFFLINE: "true"}
            note: With no Cargo.lock, cargo has to be told to choose among the versions that it has.
            run: [CARGO_NET_OFFLINE=false cargo fetch && rm -f Cargo.lock]

  - name: Go
    files: [go.work, go.mod]
    image: golang:{}
    feature: go
    version:
      from:
        - {file: go.work, match: &toolchain '(?m)^\s*toolchain\s+go(1\.\d+)'}
        - {file: go.work, match: &go '(?m)^\s*go\s+(1\.\d+)'}
        - {file: go.mod, match: *toolchain}
        - {file: go.mod, match: *go}
      default: "1"
      oldest: "1.21"
    otherwise: {packages: [golang-go]}
    steps:
      - env: {GOTOOLCHAIN: auto} # the image says local, and fails once go.mod wants a later patch than it has
        unless: [{file: vendor/modules.txt}]
        run: [go mod download]
      - env: {GOTOOLCHAIN: auto}
        note: Compiles, to fill the build cache.
        run: [go list -e -export -test ./... >/dev/null]

  - name: Python
    files: [pyproject.toml, requirements*.txt, setup.py, requirements/*.txt]
    image: python:{}
    feature: python
    version:
      from:
        - {file: .python-version, match: '(?m)^(3\.\d+(?:\.\d+)?)\s*$'}
        - {file: pyproject.toml, key: project.requires-python}
        - {file: pyproject.toml, key: tool.poetry.dependencies.python}
        - {file: setup.*, match: 'python_requires\s*=\s*["'']?([<>=~!][<>=~!\d.,* ]+)'}
      prefer: ["3.13", "3.12", "3.14", "3.11", "3.10", "3.9"]
      default: "3.13"
      oldest: "3.9"
    otherwise: {packages: [python-is-python3, python3-pip, python3-dev], env: {PIP_BREAK_SYSTEM_PACKAGES: "1"}}
    steps:
      - first:
          - if: [{file: uv.lock}]
            env: {UV_NO_SYNC: "1"} # or `uv run` builds the project again, for which it asks the index
            run: [python -m pip install --user uv, uv sync --frozen --all-packages]
            steps:
              - if: &extra
                  - {file: pyproject.toml, key: project.optional-dependencies.@keys, match: &tests '"(tests?|testing)"'}
                  - {file: pyproject.toml, key: tool.poetry.extras.@keys, match: *tests}
                  - {file: pyproject.toml, key: project.optional-dependencies.@keys, match: &dev '"(dev)"'}
                append: " --extra {}"
              - if: [{file: pyproject.toml, key: dependency-groups.@keys, match: *tests}]
                append: " --group {}"
          - if: [{file: poetry.lock}, {file: pyproject.toml, key: tool.poetry.dependencies}, {file: pyproject.toml, key: tool.poetry.group}]
            run: [python -m pip install --user poetry, poetry install --no-interaction]
            steps:
              - if: *extra
                append: " --extras {}"
              - if: [{file: pyproject.toml, key: tool.poetry.group.@keys, match: *tests}]
                append: " --with {}"
              - unless: [{file: poetry.lock}]
                append: " && rm -f poetry.lock"
          - steps:
              - each: true
                if:
                  - {file: requirements.txt}
                  - {file: requirements*.txt, name: &wanted '[-_./](base|common|main|dev|development|tests?|testing)\.txt$'}
                  - {file: '*requirements.txt', name: '^(dev|tests?)[-_]'}
                  - {file: requirements/*.txt, name: *wanted}
                  - {file: test*/requirements.txt}
                run: ["python -m pip install --user -r {}"]
              - if: [{file: pyproject.toml, key: project}, {file: pyproject.toml, key: build-system}, {file: setup.py}]
                steps:
                  - first:
                      - if: *extra
                        run: ["python -m pip install --user -e '.[{}]'"]
                      - if: [{file: setup.*, match: '(?m)(?:^|["''])(tests?|testing|dev)(?:["'']\s*:| =\s*$)'}]
                        run: ["python -m pip install --user -e '.[{}]'"]
                      - run: [python -m pip install --user -e .]
              - if:
                  - {file: pyproject.toml, key: dependency-groups.@keys, match: *tests}
                  - {file: pyproject.toml, key: dependency-groups.@keys, match: *dev}
                run: ["python -m pip install --user 'pip>=25.1'", "python -m pip install --user --group {}"]
              - if: [{file: pyproject.toml, key: tool.pytest}, {file: pytest.ini}, {file: conftest.py}, {file: tests/conftest.py}, {file: tox.ini, match: pytest}, {file: setup.cfg, match: pytest}]
                run: [python -m pip install --user pytest]
      - if: [{file: setup.py}, {file: pyproject.toml, key: project}, {file: pyproject.toml, key: build-system}]
        unless:
          - {file: .gitignore, match: '\.egg'}
          - {file: /.gitignore, match: '\.egg'}
          - {file: pyproject.toml, key: build-system.build-backend, match: hatch|flit|poetry|pdm|uv_build|maturin}
        run: [rm -rf *.egg-info src/*.egg-info]

  - name: Node.js
    files: [package.json]
    image: node:{}
    feature: node
    version:
      from:
        - {file: .nvmrc, match: &node '(?m)^\s*v?(\d+(?:\.\d+)*)'}
        - {file: .nvmrc, match: lts/hydrogen, value: "18"}
        - {file: .nvmrc, match: lts/iron, value: "20"}
        - {file: .nvmrc, match: lts/jod, value: "22"}
        - {file: .node-version, match: *node}
        - {file: package.json, key: volta.node}
        - {file: package.json, key: engines.node}
      prefer: ["24", "22", "20", "26"]
      default: "24"
      oldest: "18"
    otherwise: {packages: [nodejs, npm]}
    steps:
      # Package managers come from npm and not from corepack, which Node.js dropped in 25 and which ignores npm's mirror.
      - first:
          - if: [{file: package.json, key: packageManager, match: '^pnpm@(\d[\w.-]*)'}]
            run: &pnpm
              - npm install --global --prefix ~/.local pnpm@{}
              - pnpm config set store-dir ~/.pnpm-store # or pnpm makes one in the checkout, which is another mount
              - pnpm install
            steps: &frozen
              - first:
                  - if: [{file: pnpm-lock.yaml}, {file: yarn.lock}]
                    append: " --frozen-lockfile"
                  - append: " --no-lockfile"
          - if: [{file: package.json, key: packageManager, match: '^yarn@((?:[2-9]|\d\d)\.[\w.-]*)'}]
            run: ["npm install --global --prefix ~/.local @yarnpkg/cli-dist@{}", yarn install --immutable]
          - if: [{file: package.json, key: packageManager, match: '^npm@'}]
            steps: &npm
              - first:
                  - if: [{file: package-lock.json}, {file: npm-shrinkwrap.json}]
                    run: [npm ci]
                  - run: [npm install --no-package-lock]
          - {if: [{file: pnpm-lock.yaml, match: 'lockfileVersion: .?5', value: "7"}], run: *pnpm, steps: *frozen}
          - {if: [{file: pnpm-lock.yaml, match: 'lockfileVersion: .?6', value: "8"}], run: *pnpm, steps: *frozen}
          - {if: [{file: pnpm-lock.yaml, value: "10"}, {file: pnpm-workspace.yaml, value: "10"}], run: *pnpm, steps: *frozen}
          - if: [{file: yarn.lock, match: '(?m)^__metadata:', value: "4"}]
            run: ["npm install --global --prefix ~/.local @yarnpkg/cli-dist@{}", yarn install --immutable]
          - if: [{file: yarn.lock}, {file: package.json, key: packageManager, match: '^yarn@'}]
            run: [npm install --global --prefix ~/.local yarn@1, yarn install]
            steps: *frozen
          - if: [{file: package.json, key: packageManager, match: '^bun@(\d[\w.-]*)'}, {file: bun.lock*, value: "1"}]
            run: ["npm install --global --prefix ~/.local bun@{}", bun install]
            first:
              - {if: [{file: bun.lock*}], append: " --frozen-lockfile"}
              - append: " --no-save"
          - steps: *npm
      - unless: [{file: .gitignore, match: node_modules}, {file: /.gitignore, match: node_modules}]
        note: Only what git ignores is cached.
        run: ["mkdir -p node_modules && echo '*' >node_modules/.gitignore"]
