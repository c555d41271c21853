# A dozen of Gitea's operations. The `effect`s and `description`s were written by hand. The other
# keys are as `sayso contracts learn everyday.plan --yes` printed them.

roles:
  maintainer: ["git:*"]

agents:
  git:
    openapi: ${GITEA_URL}/swagger.v1.json
    url: ${GITEA_URL}/api/v1
    headers:
      Authorization: token ${GITEA_TOKEN}
    tools:
      userGetCurrent: {effect: read, description: The account that Sayso uses.}
      issueListIssues: {effect: read, description: Lists or searches a repository's issues.}
      issueGetIssue: {effect: read, description: One issue. Its `index` is its number.}
      issueGetLabel: {effect: read, description: One of a repository's labels.}
      issueGetLabels: {effect: read, description: The labels on an issue.}

      issueCreateIssue:
        effect: write
        description: Opens an issue.
        # Proved by 3 trials and an undo, and under 8 faults.
        summary: f"Create issue {args.title}"
        after: attempt(git.issueGetIssue(owner=args.owner, repo=args.repo, index=result.number))
        ensure:
          - after is not None
          - after.title == args.title.strip()
          - '"body" not in args or after.body == args.body'
        unchecked: [assignee, assignees, closed, due_date, labels, milestone, ref]
        settle: 2
        undo: None if call.status != 201 else git.issueDelete(owner=args.owner, repo=args.repo, index=result.number)

      issueEditIssue:
        effect: write
        description: Changes an issue, or closes it with `state`.
        # Proved by 10 trials and an undo, and under 8 faults.
        lock: f"git/issue/{args.owner}/{args.repo}/{args.index}"
        before: attempt(git.issueGetIssue(owner=args.owner, repo=args.repo, index=args.index))
        after: attempt(git.issueGetIssue(owner=args.owner, repo=args.repo, index=args.index))
        ensure:
          - after is not None
          - all(after[k] == args[k] for k in ["title", "body", "state"] if k in args)
        unchecked: [assignee, assignees, due_date, milestone, ref, unset_due_date]
        find: after
        settle: 2
        undo: 'None if set(args) - set(["owner", "repo", "index", "body", "state", "title"]) else git.issueEditIssue(owner=args.owner, repo=args.repo, index=args.index, **{k: before[k] for k in ["title", "body", "state"] if k in args})'

      issueDelete:
        effect: write
        description: Deletes an issue for good.
        # Proved by 3 trials, and under 7 faults. No undo: what it removes may hold more than a
        # write can put back.
        summary: f"Delete issue {before.title}"
        lock: f"git/issue/{args.owner}/{args.repo}/{args.index}"
        before: attempt(git.issueGetIssue(owner=args.owner, repo=args.repo, index=args.index))
        require:
          "the record exists": before is not None
        after: attempt(git.issueGetIssue(owner=args.owner, repo=args.repo, index=args.index))
        ensure: before is not None and after is None
        settle: 2

      issueCreateLabel:
        effect: write
        description: Makes a label in a repository.
        # Proved by 3 trials and an undo, and under 9 faults.
        summary: f"Create label {args.name}"
        after: attempt(git.issueGetLabel(owner=args.owner, repo=args.repo, id=result.id))
        ensure:
          - after is not None
          - after.name == args.name
          - after.color.lstrip("#").lower() == args.color.lstrip("#").lower()
          - '"description" not in args or after.description == args.description'
        unchecked: [exclusive, is_archived]
        settle: 2
        undo: None if call.status != 201 else git.issueDeleteLabel(owner=args.owner, repo=args.repo, id=result.id)

      issueDeleteLabel:
        effect: write
        description: Deletes a label, and takes it off every issue.
        # Proved by 3 trials, and under 7 faults. No undo: what it removes may hold more than a
        # write can put back.
        summary: f"Delete label {before.name}"
        lock: f"git/label/{args.owner}/{args.repo}/{args.id}"
        before: attempt(git.issueGetLabel(owner=args.owner, repo=args.repo, id=args.id))
        require:
          "the record exists": before is not None
        after: attempt(git.issueGetLabel(owner=args.owner, repo=args.repo, id=args.id))
        ensure: before is not None and after is None
        settle: 2

      issueAddLabel:
        effect: write
        description: Puts labels on an issue, by their ids.
        # Proved by 3 trials and an undo, and under 8 faults.
        lock: f"git/label/{args.owner}/{args.repo}/{args.index}"
        before: attempt(git.issueGetLabels(owner=args.owner, repo=args.repo, index=args.index))
        after: attempt(git.issueGetLabels(owner=args.owner, repo=args.repo, index=args.index))
        ensure:
          - after is not None
          - '"labels" not in args or all(any(e in [x.id, x.name] for x in after) for e in args.labels)'
        find: after
        settle: 2
        undo: None if len(args.labels) != 1 or any(e in [x.id, x.name] for e in args.labels for x in before) else git.issueRemoveLabel(owner=args.owner, repo=args.repo, index=args.index, id=args.labels[0])

      issueRemoveLabel:
        effect: write
        description: Takes a label off an issue.
        # Proved by 3 trials, and under 8 faults. No undo: what it removes may hold more than a
        # write can put back.
        lock: f"git/label/{args.owner}/{args.repo}/{args.index}"
        before: git.issueGetLabels(owner=args.owner, repo=args.repo, index=args.index)
        after: git.issueGetLabels(owner=args.owner, repo=args.repo, index=args.index)
        ensure: ["any(r.id == args.id for r in before)", "not any(r.id == args.id for r in after)"]
        settle: 2

playbooks:
  undo:
    patterns: ["undo [that]"]
    plan: undo()
