"""Who is in an account and what each may do: the directory, the policy, and the commands that change them."""
