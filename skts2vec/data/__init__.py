"""From every container that users have to one `Panel`, and from there to scaled inputs."""
